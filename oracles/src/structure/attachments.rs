//! Decorations and execution modes, gathered per target in an order that does not depend on how they were written.

use std::cmp::Ordering;
use std::ops::Range;

use rspirv::spirv::{Decoration, Op};

use super::Fault;
use super::grammar::Class;
use super::module::{Groups, Module};
use super::values::Values;

/// Groups multiply decorations by targets, so a small binary could ask for any amount.
const MAX_ATTACHMENTS: usize = 1 << 22;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Key {
    Decoration {
        member: Option<u32>,
        decoration: u32,
    },
    Mode(u32),
    /// The nth instruction that carries on the operands of a long struct or composite.
    Continuation(usize),
}

impl Key {
    pub fn whole(decoration: Decoration) -> Self {
        Self::Decoration {
            member: None,
            decoration: decoration as u32,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Attachment {
    pub target: usize,
    pub key: Key,
    /// The instruction that spells it.
    pub inst: usize,
    /// The offsets of its parameters.
    pub parameters: Range<usize>,
}

impl Attachment {
    pub fn has_ids(&self, module: &Module<'_>) -> bool {
        self.parameters
            .clone()
            .any(|at| module.target(at).is_some())
    }

    fn order(&self, other: &Self, word: impl Fn(usize) -> u64) -> Ordering {
        (self.target, self.key)
            .cmp(&(other.target, other.key))
            .then_with(|| {
                self.parameters
                    .clone()
                    .map(&word)
                    .cmp(other.parameters.clone().map(&word))
            })
    }
}

pub(super) struct Attachments(Groups<Attachment>);

impl Attachments {
    pub fn of(module: &Module<'_>) -> Result<Self, Fault> {
        let mut all = direct(module);
        let mut uses = module
            .all(Op::GroupDecorate)
            .chain(module.all(Op::GroupMemberDecorate))
            .peekable();
        if uses.peek().is_some() {
            let groups = Groups::new(module.written, all.clone(), |attachment| attachment.target);
            for inst in uses {
                apply_group(module, inst, &groups, &mut all)?;
            }
        }
        let word = |at: usize| u64::from(module.words[at]);
        all.sort_by(|a, b| a.order(b, word));
        all.dedup_by(|a, b| a.order(b, word).is_eq());
        Ok(Self(Groups::new(module.written, all, |attachment| {
            attachment.target
        })))
    }

    /// Orders attachments with one key by what their id parameters stand for, and no longer by the ids.
    pub fn order_by_operands(&mut self, module: &Module<'_>, values: &Values) {
        let word = |at: usize| {
            module
                .target(at)
                .map_or(u64::from(module.words[at]), |inst| values.print[inst])
        };
        self.0.items.sort_by(|a, b| a.order(b, word));
    }

    pub fn on(&self, inst: usize) -> &[Attachment] {
        self.0.get(inst)
    }

    /// The decoration, if any, that makes `inst` visible from outside the module even when nothing uses it.
    pub fn exposing(&self, inst: usize) -> Option<&Attachment> {
        let exposing = [
            Decoration::SpecId,
            Decoration::BuiltIn,
            Decoration::LinkageAttributes,
        ]
        .map(Key::whole);
        self.on(inst)
            .iter()
            .find(|attachment| exposing.contains(&attachment.key))
    }
}

fn direct(module: &Module<'_>) -> Vec<Attachment> {
    let mut all = Vec::new();
    let mut last_definition = 0;
    for (inst, this) in module.insts.iter().enumerate() {
        if this.id.is_some() {
            last_definition = inst;
        }
        if this.class != Class::Attachment {
            continue;
        }
        let (key, skipped) = match (this.op, module.operand_words(inst)) {
            (Op::GroupDecorate | Op::GroupMemberDecorate, _) => continue,
            (Op::ExecutionMode | Op::ExecutionModeId, &[_, mode, ..]) => (Key::Mode(mode), 2),
            (Op::Decorate | Op::DecorateId | Op::DecorateString, &[_, decoration, ..]) => (
                Key::Decoration {
                    member: None,
                    decoration,
                },
                2,
            ),
            (
                Op::MemberDecorate | Op::MemberDecorateString | Op::MemberDecorateIdEXT,
                &[_, member, decoration, ..],
            ) => (
                Key::Decoration {
                    member: Some(member),
                    decoration,
                },
                3,
            ),
            _ => (Key::Continuation(inst - last_definition), 0),
        };
        let target = module
            .operand(inst, 0)
            .filter(|_| skipped > 0)
            .unwrap_or(last_definition);
        all.push(Attachment {
            target,
            key,
            inst,
            parameters: this.operands.start + skipped..this.operands.end,
        });
    }
    all
}

fn apply_group(
    module: &Module<'_>,
    inst: usize,
    groups: &Groups<Attachment>,
    all: &mut Vec<Attachment>,
) -> Result<(), Fault> {
    let group = module
        .operand(inst, 0)
        .map_or(&[][..], |group| groups.get(group));
    let on_members = module.insts[inst].op == Op::GroupMemberDecorate;
    for at in module.insts[inst].operands.clone().skip(1) {
        let Some(target) = module.target(at) else {
            continue;
        };
        let member = on_members.then(|| module.words[at + 1]);
        if all.len() + group.len() > MAX_ATTACHMENTS {
            return Err(Fault::TooLarge {
                what: "decorations",
                limit: MAX_ATTACHMENTS,
            });
        }
        all.extend(group.iter().map(|attachment| {
            let key = match attachment.key {
                Key::Decoration { decoration, .. } => Key::Decoration { member, decoration },
                other => other,
            };
            Attachment {
                target,
                key,
                ..attachment.clone()
            }
        }));
    }
    Ok(())
}
