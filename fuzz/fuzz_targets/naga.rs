#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| spvtrip::FuzzTarget::Naga.check(data).unwrap());
