#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| spvtrip::FuzzTarget::Deserialize.check(data).unwrap());
