//! Ill-formed dialect modules: a plain program with one rule broken.
//!
//! A verifier must refuse them. If it does not, its serializer meets what it was never written for.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use rspirv::spirv::LoopControl;
use spvtrip_dialect::ir::{Attr, BlockId, Op, OpId, Type, TypeKind};
use spvtrip_dialect::{EnumKind, Module, OpKind};

use crate::feature::{FeatureSet, Gate, Shape};
use crate::swarm::Rarity;
use crate::{Config, Program, Start};

/// An instruction has at most 65,535 words, and a composite constant needs three for itself.
pub(crate) const MOST_CONSTITUENTS: u32 = 65_532;
/// The rest of the program only gives the flaw a setting.
const MOST_INSTRUCTIONS: usize = 80;
/// Programs that are tried for one that has a place for the flaw.
const ATTEMPTS: usize = 16;

const FLAWS: [Shape; 6] = [
    Shape::EmptyRegion,
    Shape::SelectionWithoutFork,
    Shape::YieldCountMismatch,
    Shape::YieldTypeMismatch,
    Shape::LoopControlWithoutLiteral,
    Shape::OversizedConstant,
];

/// The features that only an ill-formed module has.
pub fn flaws() -> FeatureSet {
    FLAWS.iter().filter_map(|flaw| flaw.feature()).collect()
}

/// A small dialect module with exactly one of the [`flaws`] that `config` allows.
///
/// `None` if it allows none, or too few of the features that the chosen one needs.
pub fn ill_formed_module(seed: u64, config: &Config) -> Option<Module> {
    let mut random = SplitMix64::seed_from_u64(seed);
    let allowed = FLAWS.into_iter().filter(|&it| config.features.allows(it));
    let flaw = pick(allowed.collect(), &mut random)?;
    // Another fault in the same module would be blamed on the flaw.
    let unusual = Shape::ALL
        .iter()
        .filter(|&&it| it.rarity() != Rarity::Common || it == Shape::NonExecutable);
    let plain = Config {
        graphs: false,
        size: config.size.min(MOST_INSTRUCTIONS),
        features: (config.features).difference(&unusual.filter_map(|it| it.feature()).collect()),
        focus: FeatureSet::new(),
        start: Start::Dialect,
    };
    (0..ATTEMPTS).find_map(|_| {
        let program = Program::from_seed(random.next_u64(), &plain);
        let mut module = program.to_dialect().ok()?;
        let mut sites = sites(&module);
        sites.retain(|site| site.suits(flaw, &module));
        pick(sites, &mut random)?.spoil(flaw, &mut module)?;
        Some(module)
    })
}

fn pick<T>(mut items: Vec<T>, random: &mut SplitMix64) -> Option<T> {
    let index = random.next_u64().checked_rem(items.len() as u64)?;
    Some(items.swap_remove(index as usize))
}

/// A selection or a loop, which is op `index` of `block`.
struct Site {
    construct: OpId,
    block: BlockId,
    index: usize,
}

fn sites(module: &Module) -> Vec<Site> {
    let owners = module.walk(&module.body).into_iter();
    (owners.flat_map(|owner| &module[owner].region))
        .flat_map(|&block| {
            let ops = module[block].ops.iter().enumerate();
            ops.map(move |(index, &construct)| Site {
                construct,
                block,
                index,
            })
        })
        .filter(|site| {
            matches!(
                module[site.construct].kind,
                OpKind::Selection | OpKind::Loop
            )
        })
        .collect()
}

impl Site {
    fn suits(&self, flaw: Shape, module: &Module) -> bool {
        let construct = &module[self.construct];
        match flaw {
            Shape::EmptyRegion => construct.results.is_empty(),
            Shape::SelectionWithoutFork => construct.kind == OpKind::Selection,
            Shape::YieldCountMismatch | Shape::YieldTypeMismatch => !construct.results.is_empty(),
            Shape::LoopControlWithoutLiteral => construct.kind == OpKind::Loop,
            _ => true,
        }
    }

    fn spoil(&self, flaw: Shape, module: &mut Module) -> Option<()> {
        let terminator = |block: Option<&BlockId>| module[*block?].ops.last().copied();
        let region = &module[self.construct].region;
        let (fork, merge) = (terminator(region.first())?, terminator(region.last())?);
        match flaw {
            Shape::EmptyRegion => module[self.construct].region.clear(),
            Shape::SelectionWithoutFork => {
                let taken = module[fork].successors.pop()?;
                module[fork] = Op::new(OpKind::Branch).with_successor(taken.block, taken.arguments);
            }
            Shape::YieldCountMismatch => _ = module[merge].operands.pop(),
            Shape::YieldTypeMismatch => {
                let other = match module.type_of(*module[merge].operands.first()?) {
                    Type::BOOL => self.insert_constant(Attr::word(1), Type::I32, module),
                    _ => self.insert_constant(Attr::Bool(true), Type::BOOL, module),
                };
                module[merge].operands[0] = module[other].results[0];
            }
            Shape::LoopControlWithoutLiteral => {
                let control = LoopControl::DEPENDENCY_LENGTH.bits();
                let attributes = &mut module[self.construct].attributes;
                attributes.set("loop_control", Attr::Enum(EnumKind::LoopControl, control));
            }
            _ => {
                let (element, count) = (Type::I32, MOST_CONSTITUENTS + 1);
                let shape = vec![count];
                let value = Attr::Dense {
                    ty: module.types.intern(TypeKind::Tensor { element, shape }),
                    elements: vec![1],
                };
                let array = module.types.intern(TypeKind::Array {
                    element,
                    count,
                    stride: None,
                });
                self.insert_constant(value, array, module);
            }
        }
        Some(())
    }

    fn insert_constant(&self, value: Attr, ty: Type, module: &mut Module) -> OpId {
        let constant = module.add_op(Op::new(OpKind::Constant).with_attr("value", value), &[ty]);
        module[self.block].ops.insert(self.index, constant);
        constant
    }
}
