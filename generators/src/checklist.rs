//! The Khronos grammar as a checklist: each opcode, enumerant and optional operand, and what it depends on.

use std::sync::LazyLock;

use rspirv::dr::Operand;
use rspirv::grammar::{
    GLSL_STD_450_INSTRUCTION_TABLE, INSTRUCTION_TABLE, LogicalOperand,
    OPENCL_STD_100_INSTRUCTION_TABLE, OperandKind, OperandQuantifier,
};
use rspirv::spirv::{self, Capability, Op};
use rustc_hash::FxHashMap;
use spvtrip_dialect::binary::instructions;
use spvtrip_dialect::op_table;
use spvtrip_dialect::ops::Encoding;

use crate::feature::{ENUMERANT_LIMIT, Family, Feature, FeatureSet, Gate};

/// One line of the checklist.
#[derive(Debug)]
#[non_exhaustive]
pub struct GrammarItem {
    /// A feature's name if it has one, or else such as `ImageFormat:Rgba8` or `optional:Variable.1`. The number
    /// counts operands from 0, after the result.
    pub name: String,
    /// `None` for what only [`grammar_operands`] detects.
    pub feature: Option<Feature>,
    /// One of these capabilities has to be declared, if there are any.
    pub capabilities: FeatureSet,
    /// It is an operand of one of these instructions or decorations, if there are any.
    pub hosts: FeatureSet,
    /// It is an instruction for which upstream MLIR's dialect has no op.
    pub is_outside_dialect: bool,
}

/// Every item that some modules have and others lack.
pub fn grammar_items() -> &'static [GrammarItem] {
    &CHECKLIST.items
}

/// The names of the items that a valid binary has and that are no features, each once.
pub fn grammar_operands(words: &[u32]) -> Vec<&'static str> {
    let mut walk = Walk::default();
    for instruction in instructions(words) {
        let (opcode, mut words) = (instruction.opcode, instruction.operands);
        if let (Some(Op::Constant), &[_, id, value]) = (instruction.op(), words) {
            walk.constants.insert(id, value);
        }
        if let Some(operands) = CHECKLIST.operands.get(&opcode) {
            walk.operands(Some(opcode), operands, &mut words);
        }
    }
    walk.found.sort_unstable();
    walk.found.dedup();
    let name = |index: usize| CHECKLIST.items[index].name.as_str();
    walk.found.into_iter().map(name).collect()
}

/// An enumeration or a mask of the grammar.
struct Enumeration {
    kind: OperandKind,
    is_mask: bool,
    family: Option<Family>,
    /// The name and the operand of a value, or of one bit.
    read: fn(u32) -> Option<(String, Operand)>,
}

macro_rules! enumerations {
    (features $($featured:ident)*; values $($value:ident)*; masks $($mask:ident)*;) => {
        &[
            $(enumerations!(@values $featured Some(Family::$featured)),)*
            $(enumerations!(@values $value None),)*
            $(Enumeration {
                kind: OperandKind::$mask,
                is_mask: true,
                family: None,
                read: |bit| {
                    let mask = spirv::$mask::from_bits(bit)?;
                    Some((camel_case(mask.iter_names().next()?.0), Operand::$mask(mask)))
                },
            },)*
        ]
    };
    (@values $kind:ident $family:expr) => {
        Enumeration {
            kind: OperandKind::$kind,
            is_mask: false,
            family: $family,
            read: |value| spirv::$kind::from_u32(value).map(|it| (format!("{it:?}"), Operand::$kind(it))),
        }
    };
}

/// All that an instruction can have as an operand. The rest of the grammar's are results, which no module spells.
const ENUMERATIONS: &[Enumeration] = enumerations! {
    features Capability ExecutionModel ExecutionMode StorageClass Decoration BuiltIn;
    values SourceLanguage AddressingModel MemoryModel Dim SamplerAddressingMode SamplerFilterMode ImageFormat
        FPRoundingMode FPDenormMode FPOperationMode LinkageType AccessQualifier HostAccessQualifier
        FunctionParameterAttribute Scope GroupOperation PackedVectorFormat InitializationModeQualifier
        LoadCacheControl StoreCacheControl NamedMaximumNumberOfRegisters FPEncoding;
    masks ImageOperands FPFastMathMode SelectionControl LoopControl FunctionControl MemorySemantics MemoryAccess
        RawAccessChainOperands CooperativeMatrixOperands CooperativeMatrixReduce TensorAddressingOperands
        MatrixMultiplyAccumulateOperands TensorOperands;
};

/// `ConstOffset` for the library's `CONST_OFFSET`.
fn camel_case(constant: &str) -> String {
    let word = |word: &str| match word {
        "" | "KHR" | "EXT" | "NV" | "INTEL" | "ARM" | "ALTERA" => word.to_owned(),
        _ => word[..1].to_owned() + &word[1..].to_lowercase(),
    };
    constant.split('_').map(word).collect()
}

/// The enumeration that an operand of this kind holds, or names a constant of.
fn held(kind: OperandKind) -> OperandKind {
    match kind {
        OperandKind::IdScope => OperandKind::Scope,
        OperandKind::IdMemorySemantics => OperandKind::MemorySemantics,
        kind => kind,
    }
}

fn is_result(operand: &LogicalOperand) -> bool {
    matches!(
        operand.kind,
        OperandKind::IdResultType | OperandKind::IdResult
    )
}

/// The features of which one is needed. None is needed if one of them is no feature, since every module may have that.
fn any_of<G: Gate>(gates: impl IntoIterator<Item = G>) -> FeatureSet {
    let features: Option<FeatureSet> = gates.into_iter().map(Gate::feature).collect();
    features.unwrap_or_default()
}

#[derive(Default)]
struct Checklist {
    items: Vec<GrammarItem>,
    /// By opcode, for the instructions that have an enumerant or an optional operand.
    operands: FxHashMap<u16, &'static [LogicalOperand]>,
    /// By opcode and position.
    optionals: FxHashMap<(u16, usize), usize>,
    /// Its item unless it is a feature, and the operands that follow it.
    enumerants: FxHashMap<(OperandKind, u32), (Option<usize>, Vec<LogicalOperand>)>,
}

static CHECKLIST: LazyLock<Checklist> = LazyLock::new(|| {
    let mut list = Checklist::default();
    let mut hosts = FxHashMap::default();
    list.add_instructions(&mut hosts);
    list.add_extended_instructions();
    // Decorations and modes come before the enumerations that they host.
    for enumeration in ENUMERATIONS {
        list.add_enumeration(enumeration, &mut hosts);
    }
    list
});

type Hosts = FxHashMap<OperandKind, Vec<Option<Feature>>>;

impl Checklist {
    fn add(&mut self, name: String, capabilities: &[Capability]) -> &mut GrammarItem {
        self.items.push(GrammarItem {
            feature: Feature::from_name(&name),
            name,
            capabilities: any_of(capabilities.iter().copied()),
            hosts: FeatureSet::new(),
            is_outside_dialect: false,
        });
        self.items.last_mut().expect("it was just added")
    }

    fn add_instruction(
        &mut self,
        feature: Option<Feature>,
        needs: &[Capability],
        encoding: Encoding,
    ) {
        if let Some(feature) = feature {
            self.add(feature.name().to_owned(), needs)
                .is_outside_dialect = !op_table().iter().any(|def| def.encoding == encoding);
        }
    }

    fn add_instructions(&mut self, hosts: &mut Hosts) {
        for row in INSTRUCTION_TABLE.iter() {
            let (opcode, feature) = (row.opcode as u16, row.opcode.feature());
            self.add_instruction(feature, row.capabilities, Encoding::Core(opcode));
            let operands = row.operands.iter().enumerate();
            for (number, (position, operand)) in operands.filter(|it| !is_result(it.1)).enumerate()
            {
                let is_optional = operand.quantifier == OperandQuantifier::ZeroOrOne;
                if is_optional {
                    self.optionals.insert((opcode, position), self.items.len());
                    let name = format!("optional:{}.{number}", row.opname);
                    self.add(name, row.capabilities).hosts.extend(feature);
                }
                if is_optional || ENUMERATIONS.iter().any(|it| it.kind == held(operand.kind)) {
                    self.operands.insert(opcode, row.operands);
                }
                hosts.entry(held(operand.kind)).or_default().push(feature);
            }
        }
    }

    fn add_extended_instructions(&mut self) {
        let sets = [
            (
                "GLSL.std.450",
                &GLSL_STD_450_INSTRUCTION_TABLE,
                Family::GlslStd450Op,
            ),
            (
                "OpenCL.std",
                &OPENCL_STD_100_INSTRUCTION_TABLE,
                Family::OpenclStd100Op,
            ),
        ];
        for (set, table, family) in sets {
            for row in table.iter() {
                let number = row.opcode.into();
                let needs = match family {
                    Family::OpenclStd100Op => &[Capability::Kernel],
                    _ => row.capabilities,
                };
                self.add_instruction(
                    (family, number).feature(),
                    needs,
                    Encoding::Extended(set, number),
                );
            }
        }
    }

    fn add_enumeration(&mut self, enumeration: &Enumeration, hosts: &mut Hosts) {
        let kind = enumeration.kind;
        let own_hosts = hosts
            .get(&kind)
            .and_then(|all| all.iter().copied().collect());
        let own_hosts: FeatureSet = own_hosts.unwrap_or_default();
        let values: Vec<u32> = match enumeration.is_mask {
            true => (0..32).map(|bit| 1 << bit).collect(),
            false => (0..ENUMERANT_LIMIT).collect(),
        };
        for value in values {
            let Some((name, operand)) = (enumeration.read)(value) else {
                continue;
            };
            let feature = enumeration
                .family
                .and_then(|family| (family, value).feature());
            let (parameters, index) = (operand.additional_operands(), self.items.len());
            for parameter in &parameters {
                hosts.entry(held(parameter.kind)).or_default().push(feature);
            }
            let is_plain = enumeration.family.is_none();
            self.enumerants
                .insert((kind, value), (is_plain.then_some(index), parameters));
            let name = match feature {
                Some(feature) => feature.name().to_owned(),
                None if is_plain => format!("{kind:?}:{name}"),
                None => continue,
            };
            self.add(name, &operand.required_capabilities()).hosts = own_hosts.clone();
        }
    }
}

#[derive(Default)]
struct Walk {
    /// The value of each constant of one word.
    constants: FxHashMap<u32, u32>,
    found: Vec<usize>,
}

impl Walk {
    /// Reads the operands of an instruction, or with no opcode those of an enumerant.
    fn operands(&mut self, opcode: Option<u16>, operands: &[LogicalOperand], words: &mut &[u32]) {
        for (position, operand) in operands.iter().enumerate() {
            let Some(&word) = words.first() else { return };
            self.found
                .extend(opcode.and_then(|opcode| CHECKLIST.optionals.get(&(opcode, position))));
            let length = match operand.kind {
                OperandKind::LiteralString => {
                    words.iter().take_while(|it| *it >> 24 != 0).count() + 1
                }
                _ => 1,
            };
            *words = words.get(length..).unwrap_or_default();
            let kind = held(operand.kind);
            let value = if kind == operand.kind {
                Some(word)
            } else {
                self.constants.get(&word).copied()
            };
            let Some(value) = value else { continue };
            match ENUMERATIONS
                .iter()
                .find(|it| it.kind == kind)
                .map(|it| it.is_mask)
            {
                Some(true) => (0..32).for_each(|bit| self.enumerant(kind, value & 1 << bit, words)),
                Some(false) => self.enumerant(kind, value, words),
                None => {}
            }
        }
    }

    fn enumerant(&mut self, kind: OperandKind, value: u32, words: &mut &[u32]) {
        if let Some((item, parameters)) = CHECKLIST.enumerants.get(&(kind, value)) {
            self.found.extend(item);
            self.operands(None, parameters, words);
        }
    }
}
