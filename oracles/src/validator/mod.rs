//! Khronos's validator, in process.

mod groups;
pub(crate) mod library;
mod limits;
mod novelty;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;

use rspirv::spirv::{AddressingModel, BuiltIn, Capability, Decoration, Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use spirv_tools_sys::shared::TargetEnv;

pub use self::limits::{PastLimit, within_limits};
pub use self::novelty::{Novelty, novelty};
use crate::words;

/// The release of SPIRV-Tools that is linked.
pub const RELEASE: &str = "2025.3";

/// A version of SPIR-V.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version {
    /// The number before the dot.
    pub major: u8,
    /// The number after the dot.
    pub minor: u8,
}

impl Version {
    /// The newest version that the validator knows.
    pub const NEWEST: Self = Self::new(1, 6);

    /// The version `major.minor`.
    pub const fn new(major: u8, minor: u8) -> Self {
        Self { major, minor }
    }

    /// The version in a module's header, if it has a header.
    pub fn of(words: &[u32]) -> Option<Self> {
        let [_, major, minor, _] = words.get(1)?.to_be_bytes();
        Some(Self { major, minor })
    }

    pub(crate) fn header_word(self) -> u32 {
        u32::from_be_bytes([0, self.major, self.minor, 0])
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.major, self.minor)
    }
}

/// The rules that a module is held to. Each carries a version of SPIR-V, not of Vulkan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Environment {
    /// The SPIR-V specification alone.
    Universal(Version),
    /// The oldest Vulkan that takes this version.
    Vulkan(Version),
    /// The same, on a device with scalar block layout and `LocalSizeId`.
    VulkanExtended(Version),
}

impl Environment {
    /// The version of SPIR-V.
    pub fn version(self) -> Version {
        let (Self::Universal(version) | Self::Vulkan(version) | Self::VulkanExtended(version)) =
            self;
        version
    }

    /// Whether Vulkan's rules apply.
    pub fn is_vulkan(self) -> bool {
        !matches!(self, Self::Universal(_))
    }

    /// The same rules, raised to the module's version if that is newer. [`validate`] applies
    /// this, since a translator may write a newer version than it read.
    #[must_use]
    pub fn raised_for(self, words: &[u32]) -> Self {
        let declared = Version::of(words).filter(|version| *version <= Version::NEWEST);
        let version = declared.map_or(self.version(), |declared| declared.max(self.version()));
        match self {
            Self::Universal(_) => Self::Universal(version),
            Self::Vulkan(_) => Self::Vulkan(version),
            Self::VulkanExtended(_) => Self::VulkanExtended(version),
        }
    }

    /// The arguments that make `spirv-val` apply these rules.
    pub fn spirv_val_flags(self) -> Vec<String> {
        let mut flags = vec!["--target-env".to_owned(), self.target().to_string()];
        if self.is_extended() {
            let extra = [
                "--scalar-block-layout",
                "--workgroup-scalar-block-layout",
                "--allow-localsizeid",
            ];
            flags.extend(extra.map(str::to_owned));
        }
        flags
    }

    fn is_extended(self) -> bool {
        matches!(self, Self::VulkanExtended(_))
    }

    fn target(self) -> TargetEnv {
        match (self.is_vulkan(), self.version().min(Version::NEWEST).minor) {
            (false, 0) => TargetEnv::Universal_1_0,
            (false, 1) => TargetEnv::Universal_1_1,
            (false, 2) => TargetEnv::Universal_1_2,
            (false, 3) => TargetEnv::Universal_1_3,
            (false, 4) => TargetEnv::Universal_1_4,
            (false, 5) => TargetEnv::Universal_1_5,
            (false, _) => TargetEnv::Universal_1_6,
            (true, 0) => TargetEnv::Vulkan_1_0,
            (true, 1..=3) => TargetEnv::Vulkan_1_1,
            (true, 4) => TargetEnv::Vulkan_1_1_Spirv_1_4,
            (true, 5) => TargetEnv::Vulkan_1_2,
            (true, _) => TargetEnv::Vulkan_1_3,
        }
    }
}

impl fmt::Display for Environment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = if self.is_extended() {
            " (extended)"
        } else {
            ""
        };
        write!(formatter, "{}{suffix}", self.target())
    }
}

/// The validator's refusal.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Invalid {
    /// The validator's text. Later lines show the offending instruction.
    pub message: String,
    /// Whether the rule is one that no `spirv-val` checks.
    pub is_our_rule: bool,
}

impl Invalid {
    fn by_our_rule(message: impl ToString) -> Self {
        Self {
            message: message.to_string(),
            is_our_rule: true,
        }
    }
}

/// A module that was validated, and the answer.
struct Validated {
    words: Vec<u32>,
    environment: Environment,
    result: Result<(), Invalid>,
}

/// Judging, reducing and reporting each start from a module's words, and so meet the same ones again.
const REMEMBERED: usize = 4;

thread_local! {
    static VALIDATORS: RefCell<FxHashMap<Environment, library::Validator>> = RefCell::default();
    static LATEST: RefCell<VecDeque<Validated>> = RefCell::default();
}

/// Checks a module against `environment`, [raised](Environment::raised_for) to its version.
pub fn validate(words: &[u32], environment: Environment) -> Result<(), Invalid> {
    let environment = environment.raised_for(words);
    LATEST.with_borrow_mut(|latest| {
        let is_same = |it: &&Validated| it.environment == environment && it.words == words;
        if let Some(earlier) = latest.iter().find(is_same) {
            return earlier.result.clone();
        }
        let result = validate_anew(words, environment);
        latest.truncate(REMEMBERED - 1);
        latest.push_front(Validated {
            words: words.to_vec(),
            environment,
            result: result.clone(),
        });
        result
    })
}

fn validate_anew(words: &[u32], environment: Environment) -> Result<(), Invalid> {
    words::check_framing(words).map_err(Invalid::by_our_rule)?;
    check_workgroup_size(words)?;
    check_extension_names(words)?;
    check_buffer_addresses(words)?;
    VALIDATORS.with_borrow_mut(|validators| {
        let create = || library::Validator::new(environment.target(), environment.is_extended());
        let validator = validators.entry(environment).or_insert_with(create);
        validator.validate(words).map_err(|message| Invalid {
            message,
            is_our_rule: false,
        })?;
        let spelled_out = groups::spelled_out(words).map(|it| validator.validate(&it));
        spelled_out.unwrap_or(Ok(())).map_err(Invalid::by_our_rule)
    })
}

/// Strings are UTF-8, which the library does not check. A serializer may read these ones as text.
fn check_extension_names(words: &[u32]) -> Result<(), Invalid> {
    let extensions = words::instructions(words)
        .take_while(|it| matches!(it.op(), Some(Op::Capability | Op::Extension)))
        .filter(|it| it.op() == Some(Op::Extension));
    for extension in extensions {
        let bytes = extension
            .operands
            .iter()
            .flat_map(|word| word.to_le_bytes());
        if let Err(error) = String::from_utf8(bytes.take_while(|&byte| byte != 0).collect()) {
            let message = format!("the name of an extension is not UTF-8: {error}");
            return Err(Invalid::by_our_rule(message));
        }
    }
    Ok(())
}

/// A universal rule of the specification that the library does not check.
fn check_buffer_addresses(words: &[u32]) -> Result<(), Invalid> {
    for instruction in words::instructions(words) {
        match (instruction.op(), instruction.operands) {
            (Some(Op::MemoryModel), &[model, _])
                if model == AddressingModel::PhysicalStorageBuffer64 as u32 =>
            {
                break;
            }
            (Some(Op::TypePointer), &[_, class, _])
                if class == StorageClass::PhysicalStorageBuffer as u32 =>
            {
                let message = "the storage class PhysicalStorageBuffer needs the addressing model PhysicalStorageBuffer64";
                return Err(Invalid::by_our_rule(message));
            }
            (Some(Op::Function), _) => break,
            _ => {}
        }
    }
    Ok(())
}

/// Outside Vulkan, the library reads three constituents of a `WorkgroupSize` constant without
/// counting them, and crashes on fewer.
fn check_workgroup_size(words: &[u32]) -> Result<(), Invalid> {
    let built_in = [Decoration::BuiltIn as u32, BuiltIn::WorkgroupSize as u32];
    let mut sizes = FxHashSet::default();
    for instruction in words::instructions(words) {
        match (instruction.op(), instruction.operands) {
            (Some(Op::Decorate), [target, decoration @ ..]) if decoration == built_in => {
                _ = sizes.insert(target)
            }
            (Some(Op::GroupDecorate), [group, targets @ ..]) if sizes.contains(group) => {
                sizes.extend(targets)
            }
            (Some(Op::ConstantComposite), [_, id, parts @ ..])
                if parts.len() < 3 && sizes.contains(id) =>
            {
                let message = format!("BuiltIn WorkgroupSize constant %{id} needs 3 components");
                return Err(Invalid::by_our_rule(message));
            }
            (Some(Op::Function), _) => break,
            _ => {}
        }
    }
    Ok(())
}

/// The strictest environment in which the module is valid, or why it is valid in none.
pub fn environment_of(words: &[u32]) -> Result<Environment, Invalid> {
    let version = Version::of(words).unwrap_or(Version::NEWEST);
    let version = version.clamp(Version::new(1, 0), Version::NEWEST);
    let valid_in = |environment| validate(words, environment).map(|()| environment);
    let never_vulkan = [
        Capability::Kernel,
        Capability::Linkage,
        Capability::Addresses,
    ];
    if !words::capabilities(words).any(|found| never_vulkan.iter().any(|&c| c as u32 == found)) {
        let strict = valid_in(Environment::Vulkan(version));
        let vulkan = strict.or_else(|refusal| {
            if ["layout rules", "LocalSizeId"]
                .iter()
                .any(|text| refusal.message.contains(text))
            {
                valid_in(Environment::VulkanExtended(version))
            } else {
                Err(refusal)
            }
        });
        if vulkan.is_ok() {
            return vulkan;
        }
    }
    valid_in(Environment::Universal(version))
}
