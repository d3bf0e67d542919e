//! Functions and control flow. Each reachable block of the binary is one block of LLVM.

use rspirv::spirv::{Decoration, FPRoundingMode, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::program::Program;
use super::read::{Instruction, literal};
use super::types::{Operand, list};
use super::{Result, Unsupported};

impl Program<'_> {
    pub fn function(&mut self, id: u32) -> Result<()> {
        let all = *self.functions.get(&id).ok_or(Unsupported::Malformed)?;
        let mut chunks = all.chunk_by(|_, next| next.op != Op::Label);
        let mut parameters = Vec::new();
        let head = chunks.next().unwrap_or_default();
        for parameter in head.iter().filter(|it| it.op == Op::FunctionParameter) {
            parameters.push(self.named(parameter)?);
        }
        let blocks: Vec<&[Instruction]> = chunks.collect();
        let first = blocks
            .first()
            .ok_or(Unsupported::Feature("an imported function"))?[0]
            .id;
        let blocks: FxHashMap<u32, _> = blocks
            .into_iter()
            .map(|block| (block[0].id, block))
            .collect();
        self.compute_constants(all);

        // A block is met only after those that dominate it, so its operands are defined.
        let (mut waiting, mut seen) = (vec![first], FxHashSet::from_iter([first]));
        let (mut lowered, mut edges) = (Vec::new(), FxHashMap::<(u32, u32), usize>::default());
        while let Some(label) = waiting.pop() {
            let block = *blocks.get(&label).ok_or(Unsupported::Malformed)?;
            for instruction in &block[1..] {
                let Some(targets) = self.terminator(instruction)? else {
                    self.instruction(instruction)?;
                    continue;
                };
                for target in targets {
                    *edges.entry((label, target)).or_default() += 1;
                    waiting.extend(seen.insert(target).then_some(target));
                }
            }
            lowered.push((block, self.code.text.take()));
        }

        let (result, parameters) = (self.lowered(all[0].ty)?, list(parameters));
        let mut text = format!(
            "define internal {result} {}.f{id}({parameters}) {{\n",
            self.prefix
        );
        for (block, body) in lowered {
            let label = block[0].id;
            text += &format!("b{label}:\n");
            for phi in block.iter().filter(|it| it.op == Op::Phi) {
                // LLVM wants an entry for each edge, and SPIR-V has one for each predecessor.
                let mut entries = Vec::new();
                for &[value, from] in phi.operands.as_chunks().0 {
                    for _ in 0..edges.get(&(from, label)).copied().unwrap_or(0) {
                        entries.push(format!("[{}, %b{from}]", self.value(value)?.text));
                    }
                }
                text += &format!(
                    "  %v{} = phi {} {}\n",
                    phi.id,
                    self.lowered(phi.ty)?,
                    list(entries)
                );
            }
            text += &body;
        }
        self.output += &(text + "}\n");
        Ok(())
    }

    /// Defines a parameter or a phi.
    fn named(&mut self, it: &Instruction) -> Result<Operand> {
        let operand = Operand::new(self.lowered(it.ty)?, format!("%v{}", it.id));
        self.define(it, Ok(operand.clone()));
        Ok(operand)
    }

    /// The target of each edge, if this ends a block.
    fn terminator(&self, it: &Instruction) -> Result<Option<Vec<u32>>> {
        let (line, targets) = match (it.op, it.operands) {
            (Op::Return, _) => ("ret void".to_owned(), vec![]),
            (Op::ReturnValue, &[value]) => (format!("ret {}", self.value(value)?), vec![]),
            (Op::Unreachable, _) => {
                self.code.call("trap", &[], &[]);
                ("unreachable".to_owned(), vec![])
            }
            (Op::Branch, &[target]) => (format!("br label %b{target}"), vec![target]),
            (Op::BranchConditional, &[condition, yes, no, ..]) => {
                let condition = self.value(condition)?;
                (
                    format!("br {condition}, label %b{yes}, label %b{no}"),
                    vec![yes, no],
                )
            }
            (Op::Switch, &[selector, default, ref cases @ ..]) => {
                let selector = self.value(selector)?;
                let words = selector.ty.width().div_ceil(32) as usize;
                let (mut line, mut targets) = (
                    format!("switch {selector}, label %b{default} ["),
                    vec![default],
                );
                for case in cases.chunks_exact(words + 1) {
                    let value = Operand::bits(&selector.ty, literal(&case[..words]));
                    line += &format!(" {value}, label %b{}", case[words]);
                    targets.push(case[words]);
                }
                (line + " ]", targets)
            }
            _ => return Ok(None),
        };
        self.code.line(line);
        Ok(Some(targets))
    }

    fn instruction(&mut self, it: &Instruction) -> Result<()> {
        use Op::*;
        let operand = match it.op {
            ControlBarrier if self.has_several_invocations => return Err(Unsupported::Barrier),
            Nop | Line | NoLine | SelectionMerge | LoopMerge | MemoryBarrier | ControlBarrier => {
                return Ok(());
            }
            ExtInst if self.ignored_sets.contains(&it.word(0)?) => return Ok(()),
            ExtInst if self.glsl_sets.contains(&it.word(0)?) => self.glsl(it)?,
            Phi => return self.named(it).map(drop),
            CopyObject => {
                let copy = self.definition(it.word(0)?)?.clone();
                self.definitions.insert(it.id, Ok(copy));
                return Ok(());
            }
            AccessChain | InBoundsAccessChain => return self.access_chain(it),
            Variable => return self.variable(it),
            Store | AtomicStore | CopyMemory => return self.write(it),
            Load | AtomicLoad => self.load(&self.place(it.word(0)?)?)?,
            ArrayLength => self.array_length(it)?,
            AtomicExchange
            | AtomicCompareExchange
            | AtomicIIncrement
            | AtomicIDecrement
            | AtomicIAdd
            | AtomicISub
            | AtomicSMin
            | AtomicUMin
            | AtomicSMax
            | AtomicUMax
            | AtomicAnd
            | AtomicOr
            | AtomicXor => self.atomic(it)?,
            FunctionCall => {
                let (callee, ty, arguments) = (
                    it.word(0)?,
                    self.lowered(it.ty)?,
                    list(self.values(it.from(1))?),
                );
                self.called.push(callee);
                self.code.value(
                    &ty,
                    format_args!("call {ty} {}.f{callee}({arguments})", self.prefix),
                )
            }
            _ => self.pure(it)?,
        };
        self.define(it, Ok(operand));
        Ok(())
    }

    /// An instruction that only computes, as those of `OpSpecConstantOp` do.
    pub fn pure(&self, it: &Instruction) -> Result<Operand> {
        if it.ty == 0 {
            return Err(it.unsupported());
        }
        let rounding = self.decorations.of(it.id, Decoration::FPRoundingMode);
        if rounding.is_some_and(|mode| mode != FPRoundingMode::RTE as u32) {
            return Err(Unsupported::Feature("a rounding mode"));
        }
        let (code, ty) = (&self.code, self.lowered(it.ty)?);
        let operand = |index| self.value(it.word(index)?);
        let result = match it.op {
            Op::Undef => Some(Operand::zero(&ty)),
            Op::CompositeExtract => {
                let path = it.from(1).iter();
                Some(path.fold(operand(0)?, |whole, &index| code.extract(&whole, index)))
            }
            Op::CompositeInsert => Some(code.insert_at(operand(1)?, operand(0)?, it.from(2))),
            Op::VectorShuffle => Some(code.shuffle(&ty, &operand(0)?, &operand(1)?, it.from(2))),
            op => {
                let operands = self.values(it.operands).map_err(|error| match error {
                    // What is not a value is a literal, which none of those below has.
                    Unsupported::Malformed => it.unsupported(),
                    other => other,
                })?;
                code.arithmetic(op, &ty, &operands)
                    .or_else(|| code.composite(op, &ty, &operands))
            }
        };
        result.ok_or_else(|| it.unsupported())
    }
}
