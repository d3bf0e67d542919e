#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| spvtrip::FuzzTarget::Builtin.check(data).unwrap());
