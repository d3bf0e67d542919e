//! The names of values and blocks, which may be used before they are defined.

use rustc_hash::FxHashMap;

use super::{Parsed, Parser, malformed};
use crate::ir::{BlockId, Position, StorageClass, Type, Value};

/// `%name#index`
pub(super) type ValueName<'t> = (&'t str, u32);

/// What the text says of an operand.
#[derive(Clone, Copy)]
pub(super) enum Claim {
    Type(Type),
    Pointee(Type),
    Class(StorageClass),
}

/// A [`ValueName`], ready to be looked up.
#[derive(Clone, Copy)]
pub(super) enum Key<'t> {
    /// Printers number their values, and these need no hashing.
    Number(u16),
    Other(ValueName<'t>),
}

impl<'t> Key<'t> {
    #[inline]
    fn of(name: ValueName<'t>) -> Self {
        let number = match name {
            ("0", 0) => Some(0),
            (digits, 0) if !digits.starts_with('0') => digits.parse().ok(),
            _ => None,
        };
        number.map_or(Key::Other(name), Key::Number)
    }
}

#[derive(Default)]
pub(super) struct Names<'t> {
    numbered: Vec<Option<Value>>,
    others: FxHashMap<ValueName<'t>, Value>,
    /// Defined names, innermost region last.
    pub in_scope: Vec<Key<'t>>,
    awaited: FxHashMap<ValueName<'t>, (Value, Position)>,
    /// Claims that wait for their values' definitions.
    pub claims: Vec<(Value, Claim, Position)>,
    /// By region and name. A label that is not defined yet has the position of its first use.
    labels: FxHashMap<(usize, &'t str), (BlockId, Option<Position>)>,
    /// The region that labels are looked up in.
    pub region: usize,
}

impl<'t> Names<'t> {
    #[inline]
    fn get(&self, key: Key<'t>) -> Option<Value> {
        match key {
            Key::Number(number) => *self.numbered.get(usize::from(number))?,
            Key::Other(name) => self.others.get(&name).copied(),
        }
    }

    #[inline]
    fn insert(&mut self, key: Key<'t>, value: Value) {
        match key {
            Key::Number(number) => {
                let index = usize::from(number);
                if index >= self.numbered.len() {
                    self.numbered.resize(2 * index + 1, None);
                }
                self.numbered[index] = Some(value);
            }
            Key::Other(name) => drop(self.others.insert(name, value)),
        }
        self.in_scope.push(key);
    }

    pub fn leave_scope(&mut self, mark: usize) {
        for key in self.in_scope.drain(mark..) {
            match key {
                Key::Number(number) => self.numbered[usize::from(number)] = None,
                Key::Other(name) => drop(self.others.remove(&name)),
            }
        }
    }
}

impl<'t> Parser<'t> {
    pub(super) fn operand(&mut self) -> Parsed<Value> {
        let position = self.cursor.position();
        let name = self.cursor.prefixed(b'%', "a value")?;
        let name = (
            name,
            if self.cursor.eat(b'#') {
                self.cursor.decimal()?
            } else {
                0
            },
        );
        if let Some(value) = self.names.get(Key::of(name)) {
            return Ok(value);
        }
        let awaited = self.names.awaited.entry(name);
        Ok(awaited
            .or_insert_with(|| (self.module.add_value(Type::VOID), position))
            .0)
    }

    /// One operand or more, with commas between them.
    pub(super) fn operand_list(&mut self, operands: &mut Vec<Value>) -> Parsed {
        loop {
            operands.push(self.operand()?);
            let mut ahead = self.cursor;
            if !(ahead.eat(b',') && ahead.peek() == b'%') {
                return Ok(());
            }
            self.cursor = ahead;
        }
    }

    /// The types of `values`, with commas between them. Returns the first.
    pub(super) fn types_of(&mut self, values: &[Value]) -> Parsed<Option<Type>> {
        let mut first = None;
        for &value in values {
            if first.is_some() {
                self.cursor.expect(b',')?;
            }
            let position = self.cursor.position();
            let ty = self.ty()?;
            self.claim(value, Claim::Type(ty), position)?;
            first.get_or_insert(ty);
        }
        Ok(first)
    }

    pub(super) fn claim(&mut self, value: Value, claim: Claim, position: Position) -> Parsed {
        if !self.names.awaited.is_empty() {
            self.names.claims.push((value, claim, position));
            return Ok(());
        }
        let ty = self.module.type_of(value);
        let pointer = || self.module.types.pointee(ty);
        let (holds, what) = match claim {
            Claim::Type(claimed) => (claimed == ty, "type"),
            Claim::Pointee(claimed) => (
                pointer().is_some_and(|(pointee, _)| pointee == claimed),
                "pointee type",
            ),
            Claim::Class(claimed) => (
                pointer().is_some_and(|(_, class)| class == claimed),
                "storage class",
            ),
        };
        if holds {
            Ok(())
        } else {
            malformed(
                position,
                format!("the operand was defined with another {what}"),
            )
        }
    }

    pub(super) fn define(
        &mut self,
        name: ValueName<'t>,
        ty: Type,
        position: Position,
    ) -> Parsed<Value> {
        let key = Key::of(name);
        if self.names.get(key).is_some() {
            return malformed(position, format!("%{} is defined twice", name.0));
        }
        let awaited = if self.names.awaited.is_empty() {
            None
        } else {
            self.names.awaited.remove(&name)
        };
        let value = awaited.map_or_else(|| self.module.add_value(ty), |(value, _)| value);
        self.module[value].ty = ty;
        self.names.insert(key, value);
        Ok(value)
    }

    pub(super) fn label(&mut self, is_definition: bool) -> Parsed<BlockId> {
        let position = self.cursor.position();
        let name = self.cursor.prefixed(b'^', "a block")?;
        let entry = self.names.labels.entry((self.names.region, name));
        let (block, first_use) =
            entry.or_insert_with(|| (self.module.add_block(&[]), Some(position)));
        if is_definition && first_use.take().is_none() {
            return malformed(position, format!("^{name} is defined twice"));
        }
        Ok(*block)
    }

    /// At the end of a module-level op, every name must have been defined.
    pub(super) fn settle_names(&mut self) -> Parsed {
        let values = self
            .names
            .awaited
            .iter()
            .map(|(name, &(_, position))| ('%', name.0, position));
        let labels = self
            .names
            .labels
            .iter()
            .filter_map(|(name, label)| Some(('^', name.1, label.1?)));
        if let Some((sigil, name, position)) = values
            .chain(labels)
            .min_by_key(|(_, _, at)| (at.line, at.column))
        {
            return malformed(
                position,
                format!("{sigil}{name} is not defined in this region"),
            );
        }
        if !self.names.labels.is_empty() {
            self.names.labels = FxHashMap::default();
        }
        if self.names.awaited.capacity() > 0 {
            self.names.awaited = FxHashMap::default();
        }
        self.names.leave_scope(0);
        let claims = std::mem::take(&mut self.names.claims);
        claims
            .into_iter()
            .try_for_each(|(value, claim, position)| self.claim(value, claim, position))
    }
}
