//! Regions, blocks and the results of ops.

use smallvec::SmallVec;

use super::{Parsed, Parser, malformed, unsupported};
use crate::OpKind;
use crate::extension::OPEN_REGIONS;
use crate::ir::{Op, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Custom,
    Generic,
}

/// An op that is still being read.
pub(super) struct Draft<'t> {
    pub op: Op,
    pub form: Form,
    pub types: SmallVec<[Type; 2]>,
    /// Its results: `%name:count`.
    names: SmallVec<[(&'t str, u32); 1]>,
}

/// An op whose region is being read, and what to restore after it.
struct Open<'t> {
    draft: Draft<'t>,
    scope: usize,
    outer_region: usize,
}

impl<'t> Parser<'t> {
    /// The ops of a module, and its closing brace.
    pub(super) fn body(&mut self) -> Parsed {
        let mut stack: Vec<Open> = Vec::new();
        let mut regions = 0;
        // With open regions, a function's names all share its outermost scope.
        let mut shares_scope = false;
        loop {
            match (self.cursor.peek(), stack.last_mut()) {
                (b'^', Some(open)) => self.block(&mut open.draft.op)?,
                (b'}', _) => {
                    self.cursor.advance(1);
                    let Some(Open {
                        mut draft,
                        scope,
                        outer_region,
                    }) = stack.pop()
                    else {
                        return Ok(());
                    };
                    if !shares_scope {
                        self.names.leave_scope(scope);
                        self.names.region = outer_region;
                    }
                    if draft.form == Form::Generic {
                        self.cursor.expect(b')')?;
                        self.generic_tail(&mut draft)?;
                    }
                    self.finish(&mut draft, stack.last_mut())?;
                }
                _ => {
                    let mut draft = self.draft()?;
                    let scope = self.names.in_scope.len();
                    if !self.head(&mut draft, !stack.is_empty())? {
                        self.finish(&mut draft, stack.last_mut())?;
                        continue;
                    }
                    if stack.is_empty() {
                        shares_scope = draft.op.attributes.contains(OPEN_REGIONS);
                    }
                    stack.push(Open {
                        draft,
                        scope,
                        outer_region: self.names.region,
                    });
                    regions += 1;
                    if !shares_scope {
                        self.names.region = regions;
                    }
                }
            }
        }
    }

    /// Reads an op's results and name.
    #[inline]
    pub(super) fn draft(&mut self) -> Parsed<Draft<'t>> {
        let mut names = SmallVec::new();
        if self.cursor.peek() == b'%' {
            self.list(b'=', |this| {
                let name = this.cursor.prefixed(b'%', "a result")?;
                names.push((
                    name,
                    if this.cursor.eat(b':') {
                        this.cursor.decimal()?
                    } else {
                        1
                    },
                ));
                Ok(())
            })?;
        }
        let position = self.cursor.position();
        let (form, name) = match self.cursor.peek() {
            b'"' => (Form::Generic, self.cursor.raw_string()?),
            _ => (Form::Custom, self.cursor.identifier("an op")?),
        };
        let Some(kind) = OpKind::from_name(name) else {
            return match name.split_once('.') {
                Some(("spvx", _)) | None => malformed(position, format!("'{name}' is no op")),
                Some(_) => unsupported(
                    position,
                    format!("'{name}', which is no op of MLIR 22's SPIR-V dialect"),
                ),
            };
        };
        let op = Op {
            position: Some(position),
            ..Op::new(kind)
        };
        Ok(Draft {
            op,
            form,
            types: SmallVec::new(),
            names,
        })
    }

    /// Reads an op up to its region, or to its end. Returns whether a region follows.
    fn head(&mut self, draft: &mut Draft<'t>, in_function: bool) -> Parsed<bool> {
        if draft.form == Form::Custom {
            return self.custom(draft, in_function);
        }
        self.generic_head(draft)?;
        if self.cursor.eat_tokens("({") {
            return Ok(true);
        }
        self.generic_tail(draft).map(|()| false)
    }

    /// Takes the op out of the draft, which is too large to pass by value for each line.
    fn finish(&mut self, draft: &mut Draft<'t>, owner: Option<&mut Open>) -> Parsed {
        let Draft {
            op, types, names, ..
        } = draft;
        let position = op.position.unwrap_or(self.cursor.position());
        op.location = self.cursor.location()?;
        let named: u64 = names.iter().map(|&(_, count)| u64::from(count)).sum();
        if !names.is_empty() && named != types.len() as u64 {
            return malformed(
                position,
                format!(
                    "'{}' has {} results, but {named} are named",
                    op.kind.name(),
                    types.len()
                ),
            );
        }
        op.results = Vec::with_capacity(types.len());
        for &(name, count) in names.iter() {
            for index in 0..count {
                let ty = types[op.results.len()];
                op.results.push(self.define((name, index), ty, position)?);
            }
        }
        let unnamed = &types[op.results.len()..];
        let op = std::mem::replace(op, Op::new(op.kind));
        let id = self.module.add_op(op, unnamed);
        let Some(owner) = owner.map(|open| &mut open.draft.op) else {
            self.module.body.push(id);
            return self.settle_names();
        };
        if owner.region.is_empty() {
            owner.region.push(self.module.add_block(&[]));
        }
        self.module[owner.region[owner.region.len() - 1]]
            .ops
            .push(id);
        Ok(())
    }

    /// `^name(%argument: type {attributes}) {attributes}:`
    fn block(&mut self, owner: &mut Op) -> Parsed {
        let block = self.label(true)?;
        // A function's parameters are spelled before the label of its entry block.
        if let [entry] = owner.region[..]
            && self.module[entry].ops.is_empty()
            && matches!(owner.kind, OpKind::Func | OpKind::ARMGraph)
        {
            self.module[block].arguments = std::mem::take(&mut self.module[entry].arguments);
            owner.region.clear();
        }
        owner.region.push(block);
        if self.cursor.eat(b'(') {
            self.list(b')', |this| {
                let position = this.cursor.position();
                let name = this.cursor.prefixed(b'%', "an argument")?;
                this.cursor.expect(b':')?;
                let ty = this.ty()?;
                let argument = this.define((name, 0), ty, position)?;
                let mut attributes = Default::default();
                this.optional_dictionary(&mut attributes)?;
                this.module[argument].attributes = attributes;
                this.module[block].arguments.push(argument);
                this.cursor.skip_location()
            })?;
        }
        let mut attributes = Default::default();
        self.optional_dictionary(&mut attributes)?;
        self.module[block].attributes = attributes;
        self.cursor.expect(b':')
    }
}
