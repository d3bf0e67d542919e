//! The corpus and the profiles are compiled in, so a new file in either needs a new build.

fn main() {
    println!("cargo::rerun-if-changed=corpus");
    println!("cargo::rerun-if-changed=profiles");
}
