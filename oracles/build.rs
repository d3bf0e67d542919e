//! Compiles SPIRV-Tools from the sources in the crate `spirv-tools-sys`.
//!
//! That crate's own build leaves the assertions on, and one that fired on a target's output would
//! end the campaign. It also spends five sixths of its time on the optimizer, which is never
//! called. Only the user's own cargo settings could change that, so its build is turned off.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each includes many of the library's files, so that their headers are compiled once.
const UNITS: [&str; 3] = ["validator_1", "validator_2", "core"];
const HEADER_FOLDERS: [&str; 5] = [
    "spirv-tools",
    "spirv-tools/include",
    "generated",
    "spirv-headers/include",
    "spirv-headers/include/spirv/unified1",
];

/// A package with nothing but that dependency, at the version that the workspace pins.
const PROBE: &str = r#"
package = { name = "probe", edition = "2024" }
lib.path = "lib.rs"
dependencies.spirv-tools-sys = "=0.13.3"
workspace = {}
"#;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=spirv-tools");
    let sources = find_sources()?;
    // The same flags in every profile, so that a compiler cache has it once.
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(2)
        .debug(false)
        .warnings(false)
        .flag("-fno-exceptions")
        .flag("-fno-rtti")
        .define("NDEBUG", None)
        .includes(HEADER_FOLDERS.map(|folder| sources.join(folder)))
        .files(UNITS.map(|unit| format!("spirv-tools/{unit}.cpp")))
        .try_compile("spvtrip-spirv-tools")?;
    Ok(())
}

/// Cargo has fetched the crate by now, and tells a build script of no dependency's folder.
fn find_sources() -> Result<PathBuf> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let manifest = out.join("Cargo.toml");
    fs::write(&manifest, PROBE)?;
    // Settings that replace the registry lie above the target folder, or above a vendored crate.
    ask_cargo(&manifest, &out).or_else(|_| ask_cargo(&manifest, Path::new(".")))
}

fn ask_cargo(manifest: &Path, working_folder: &Path) -> Result<PathBuf> {
    let output = Command::new(env::var_os("CARGO").ok_or("CARGO is not set")?)
        .args(["metadata", "--offline", "--format-version=1"])
        .args(["--filter-platform", &env::var("HOST")?, "--manifest-path"])
        .arg(manifest)
        .current_dir(working_folder)
        .output()?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Err(format!("cargo cannot find spirv-tools-sys: {complaint}").into());
    }
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let folder = (packages.find(|package| package["name"] == "spirv-tools-sys"))
        .and_then(|package| Path::new(package["manifest_path"].as_str()?).parent());
    Ok(folder.ok_or("cargo names no spirv-tools-sys")?.to_owned())
}
