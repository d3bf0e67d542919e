//! Puts a run of ops inside a construct that executes it exactly once.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Random;
use super::driver::{Capabilities, functions, may_split};
use crate::OpKind;
use crate::builder::{BuildError, Builder};
use crate::extension::OPEN_REGIONS;
use crate::ir::{Attr, BlockId, Module, Op, OpId, Type, Value};

const LONGEST_RUN: usize = 12;
const ATTEMPTS: usize = 8;

/// A construct that executes its body once. The values that leave the body become its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wrapper {
    /// `if (true) body`, with a phi for each value.
    Then,
    /// `if (false) {} else body`, with a phi for each value.
    Else,
    /// `switch (1) { case 1: body }`, with a phi for each value.
    Case,
    /// `do body while (false)`.
    DoWhile,
    /// `for (again = true; again; again = false) body`, which carries each value.
    OneTrip,
}

/// Ops of one block, and the values that they define for others.
struct Run {
    function: OpId,
    block: BlockId,
    range: Range<usize>,
    leaving: Vec<Value>,
}

/// Ops that stand for a module-level value, or reserve memory, stay in front of the construct.
fn stays_outside(op: &Op) -> bool {
    op.operands.is_empty()
        && matches!(
            op.kind,
            OpKind::Constant
                | OpKind::AddressOf
                | OpKind::ReferenceOf
                | OpKind::Undef
                | OpKind::Variable
        )
}

fn may_be_wrapped(op: &Op, has_open_regions: bool) -> bool {
    match op.kind {
        // A break from within would have to cross the new construct.
        OpKind::Selection | OpKind::Loop => !has_open_regions,
        OpKind::Variable => op.operands.is_empty(),
        OpKind::SpecConstantOperation | OpKind::EXTConstantCompositeReplicate => false,
        OpKind::Instruction(_) => false,
        kind => !kind.is_terminator(),
    }
}

fn random_run(module: &Module, random: Random) -> Option<Run> {
    let mut starts = Vec::new();
    for function in functions(module) {
        for owner in module.walk(&[function]) {
            let blocks = module[owner].region.iter();
            for &block in blocks.filter(|_| module[owner].kind != OpKind::SpecConstantOperation) {
                let ops = module[block].ops.iter().enumerate();
                let ops = ops.filter(|&(_, &id)| !stays_outside(&module[id]));
                let ops = ops.filter(|&(_, &id)| !module[id].kind.is_terminator());
                starts.extend(ops.map(|(start, _)| (function, owner, block, start)));
            }
        }
    }
    let capabilities = Capabilities::of(module);
    (0..ATTEMPTS).find_map(|_| {
        let (function, owner, block, start) =
            starts[(random() as usize).checked_rem(starts.len())?];
        let is_open = module[function].attributes.contains(OPEN_REGIONS);
        let length = (module[block].ops[start..].iter())
            .take(1 + random() as usize % LONGEST_RUN)
            .take_while(|&&id| may_be_wrapped(&module[id], is_open))
            .count();
        let range = start..start + length;
        let leaving = leaving_values(module, function, &module[block].ops[range.clone()]);
        let may_be_phi = |&value: &Value| {
            let ty = module.type_of(value);
            module.types.is_scalar_or_vector(ty) && capabilities.computes_with(module, ty)
        };
        let fits = length > 0 && leaving.iter().all(may_be_phi) && may_split(module, owner, block);
        fits.then_some(Run {
            function,
            block,
            range,
            leaving,
        })
    })
}

fn leaving_values(module: &Module, function: OpId, run: &[OpId]) -> Vec<Value> {
    let inside: FxHashSet<OpId> = module.walk(run).into_iter().collect();
    let others = module.walk(&[function]).into_iter();
    let others = others.filter(|id| !inside.contains(id));
    let used: FxHashSet<Value> = others.flat_map(|id| module[id].uses()).collect();
    let wrapped = run.iter().map(|&id| &module[id]);
    let results = wrapped
        .filter(|op| !stays_outside(op))
        .flat_map(|op| &op.results);
    results.copied().filter(|v| used.contains(v)).collect()
}

fn jump(target: BlockId, arguments: &[Value]) -> Op {
    Op::new(OpKind::Branch).with_successor(target, arguments.iter().copied())
}

fn fork(condition: Value, then: BlockId, otherwise: BlockId, passed: &[Value]) -> Op {
    Op::new(OpKind::BranchConditional)
        .with_operands([condition])
        .with_successor(then, [])
        .with_successor(otherwise, passed.iter().copied())
}

impl Wrapper {
    /// Every wrapper.
    pub const ALL: &[Wrapper] = &[
        Wrapper::Then,
        Wrapper::Else,
        Wrapper::Case,
        Wrapper::DoWhile,
        Wrapper::OneTrip,
    ];

    /// Wraps a random run of ops of a verified module. False if it found none that can be wrapped.
    pub fn apply(self, module: &mut Module, random: Random) -> bool {
        let Some(run) = random_run(module, random) else {
            return false;
        };
        let (mut ops, inside): (Vec<OpId>, Vec<OpId>) = (module[run.block].ops[run.range.clone()]
            .iter())
        .partition(|&&id| stays_outside(&module[id]));
        let mut builder = Builder::new(module);
        let Ok(construct) = self.construct(&mut builder, inside, &run.leaving) else {
            return false;
        };
        ops.extend(builder.finish());
        let results = module[construct].results.iter().copied();
        let results: FxHashMap<Value, Value> = run.leaving.into_iter().zip(results).collect();
        let start = run.range.start;
        module[run.block].ops.drain(run.range);
        module.map_uses(run.function, |value| *results.get(&value).unwrap_or(&value));
        module[run.block].ops.splice(start..start, ops);
        true
    }

    fn construct(
        self,
        builder: &mut Builder,
        inside: Vec<OpId>,
        leaving: &[Value],
    ) -> Result<OpId, BuildError> {
        use Wrapper::*;
        let types: Vec<Type> = (leaving.iter().map(|&v| builder.module().type_of(v))).collect();
        let has_phis = self != DoWhile;
        let zeros = (types
            .iter()
            .filter(|_| has_phis)
            .map(|&ty| builder.splat(ty, 0)))
        .collect::<Result<Vec<Value>, _>>()?;
        let condition = match self {
            Then | OneTrip => builder.splat(Type::BOOL, 1)?,
            Else | DoWhile => builder.splat(Type::BOOL, 0)?,
            Case => builder.splat(Type::I32, 1)?,
        };
        let never = match self {
            OneTrip => builder.splat(Type::BOOL, 0)?,
            _ => condition,
        };
        let module = builder.module();
        let [first, body, extra] = [(); 3].map(|()| module.add_block(&[]));
        module[body].ops = inside;
        let merge = module.add_block(if matches!(self, Then | Else | Case) {
            &types
        } else {
            &[]
        });
        let mut yielded = leaving.to_vec();
        let ends = match self {
            Then | Case => {
                yielded.clone_from(&module[merge].arguments);
                let switch = Op::new(OpKind::Switch)
                    .with_operands([condition])
                    .with_attr("literals", Attr::words([1]))
                    .with_successor(merge, zeros.clone())
                    .with_successor(body, []);
                let head = match self {
                    Case => switch,
                    _ => fork(condition, body, merge, &zeros),
                };
                vec![(first, head), (body, jump(merge, leaving))]
            }
            Else => {
                yielded.clone_from(&module[merge].arguments);
                vec![
                    (first, fork(condition, extra, body, &[])),
                    (extra, jump(merge, &zeros)),
                    (body, jump(merge, leaving)),
                ]
            }
            DoWhile => vec![
                (first, jump(body, &[])),
                (body, jump(extra, &[])),
                (extra, fork(condition, body, merge, &[])),
            ],
            OneTrip => {
                let header = module.add_block(&[&[Type::BOOL], &types[..]].concat());
                let carried = &module[header].arguments;
                yielded = carried[1..].to_vec();
                vec![
                    (first, jump(header, &[&[condition], &zeros[..]].concat())),
                    (header, fork(carried[0], body, merge, &[])),
                    (body, jump(extra, &[])),
                    (extra, jump(header, &[&[never], leaving].concat())),
                ]
            }
        };
        let mut construct = Op::new(match self {
            Then | Else | Case => OpKind::Selection,
            DoWhile | OneTrip => OpKind::Loop,
        });
        let end = Op::new(OpKind::Merge).with_operands(yielded);
        for (block, terminator) in ends.into_iter().chain([(merge, end)]) {
            Builder::at_end(module, block).draft(terminator).build()?;
            construct.region.push(block);
        }
        builder.draft(construct).results(types).build()
    }
}
