//! The table of all features: the named shapes, and one for each enumerant of a few grammar enumerations.

use std::ops::Range;
use std::sync::LazyLock;

use rspirv::spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, GlslStd450Op, Op,
    OpenclStd100Op, StorageClass,
};
use rustc_hash::FxHashMap;

use super::{Feature, Shape, set::CAPACITY};

/// Something that a module can contain, and that may have a feature.
pub(crate) trait Gate: Copy {
    /// `None` for what every module needs.
    fn feature(self) -> Option<Feature>;
}

impl Gate for Feature {
    fn feature(self) -> Option<Feature> {
        Some(self)
    }
}

impl Gate for Shape {
    fn feature(self) -> Option<Feature> {
        Some(Feature(self as u16))
    }
}

/// An enumerant as it stands in a binary, which may be one that the grammar does not know.
impl Gate for (Family, u32) {
    fn feature(self) -> Option<Feature> {
        *get().by_value[self.0 as usize].get(self.1 as usize)?
    }
}

/// Khronos allots enumerants in blocks from zero, and has not reached this one.
pub(crate) const ENUMERANT_LIMIT: u32 = 8192;

macro_rules! families {
    ($($family:ident: $prefix:literal, $summary:literal, except [$($needed:ident),*];)*) => {
        /// A grammar enumeration whose enumerants are features.
        #[derive(Clone, Copy)]
        pub(crate) enum Family { $($family),* }

        $(impl Gate for $family {
            fn feature(self) -> Option<Feature> {
                (Family::$family, self as u32).feature()
            }
        })*

        fn add_families(table: &mut Table) {
            $(table.add_family($prefix, $summary, |value| {
                let enumerant = $family::from_u32(value)?;
                (![$($family::$needed),*].contains(&enumerant)).then(|| format!("{enumerant:?}"))
            });)*
        }
    };
}

families! {
    Op: "op", "the instruction Op", except [
        Capability, MemoryModel, EntryPoint, ExecutionMode, Decorate, MemberDecorate, TypeVoid, TypeBool, TypeInt,
        TypeRuntimeArray, TypeStruct, TypePointer, TypeFunction, Constant, ConstantTrue, ConstantFalse, Variable,
        Function, FunctionEnd, Label, Branch, Return, AccessChain, Load, Store
    ];
    GlslStd450Op: "glsl", "the GLSL.std.450 instruction ", except [];
    OpenclStd100Op: "opencl", "the OpenCL.std instruction ", except [];
    Decoration: "decoration", "the decoration ", except [Block, Offset, ArrayStride, DescriptorSet, Binding];
    BuiltIn: "builtin", "the built-in ", except [];
    Capability: "capability", "a declaration of the capability ", except [Shader, Matrix];
    ExecutionMode: "mode", "the execution mode ", except [LocalSize];
    ExecutionModel: "model", "an entry point with the execution model ", except [GLCompute];
    StorageClass: "storage", "a pointer type in the storage class ", except [StorageBuffer];
}

#[derive(Default)]
pub(super) struct Table {
    names_and_summaries: Vec<(String, String)>,
    by_name: FxHashMap<String, Feature>,
    by_value: Vec<Vec<Option<Feature>>>,
    family_ranges: Vec<Range<u16>>,
}

pub(super) fn get() -> &'static Table {
    static TABLE: LazyLock<Table> = LazyLock::new(|| {
        let mut table = Table::default();
        for shape in Shape::ALL {
            table.add(shape.name().into(), shape.summary().into());
        }
        add_families(&mut table);
        assert!(
            table.names_and_summaries.len() <= CAPACITY,
            "FeatureSet needs more words"
        );
        table
    });
    &TABLE
}

impl Table {
    pub(super) fn len(&self) -> u16 {
        self.names_and_summaries.len() as u16
    }

    pub(super) fn find(&self, name: &str) -> Option<Feature> {
        self.by_name.get(name).copied()
    }

    pub(super) fn name(&self, feature: Feature) -> &str {
        &self.names_and_summaries[usize::from(feature.0)].0
    }

    pub(super) fn summary(&self, feature: Feature) -> &str {
        &self.names_and_summaries[usize::from(feature.0)].1
    }

    pub(super) fn is_of(&self, feature: Feature, family: Family) -> bool {
        self.family_ranges[family as usize].contains(&feature.0)
    }

    fn add(&mut self, name: String, summary: String) -> Feature {
        let feature = Feature(self.len());
        self.by_name.insert(name.clone(), feature);
        self.names_and_summaries.push((name, summary));
        feature
    }

    fn add_family(&mut self, prefix: &str, summary: &str, name_of: fn(u32) -> Option<String>) {
        let first = self.len();
        let features = (0..ENUMERANT_LIMIT)
            .map(|value| {
                name_of(value)
                    .map(|name| self.add(format!("{prefix}:{name}"), format!("{summary}{name}")))
            })
            .collect();
        self.by_value.push(features);
        self.family_ranges.push(first..self.len());
    }
}
