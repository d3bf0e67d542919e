//! From text to the dialect.
//!
//! Regions are followed with a stack of their own, so their depth has no limit.

mod attrs;
mod cursor;
mod file;
mod formats;
mod names;
mod ops;
mod regions;
mod types;

use rustc_hash::FxHashMap;

use cursor::{Cursor, Parsed, malformed, unsupported};

use crate::MAX_TYPE_DEPTH;
use crate::error::ParseError;
use crate::ir::{Attr, Attributes, Module, Position, Type};

/// How much text the attribute aliases of one input may stand for, in all.
const MAX_ALIAS_EXPANSION: usize = 64 << 20;

/// Reads every `spirv.module` of a text, in custom or generic form, as MLIR 16 to 22 spell it.
/// Other dialects' ops around them are skipped. The modules are not verified.
pub fn parse(text: &str) -> Result<Vec<Module>, ParseError> {
    Parser::new(text).file().map_err(|error| *error)
}

/// The `#spirv.vce` that a text starts with.
pub(crate) fn triple(text: &str) -> Option<crate::ir::Vce> {
    attrs::vce(&mut Cursor::new(text)).ok()
}

struct Parser<'t> {
    cursor: Cursor<'t>,
    /// Between modules, this holds only the types that aliases have made.
    module: Module,
    type_aliases: FxHashMap<&'t str, Type>,
    /// Each with the length of the text that it stands for.
    attribute_aliases: FxHashMap<&'t str, (Attr, usize)>,
    /// By sigil and name, why each could not be read.
    unread_aliases: FxHashMap<(u8, &'t str), Box<ParseError>>,
    alias_expansion: usize,
    /// Types by their spelling, as a module repeats a few long ones.
    spelled_types: FxHashMap<&'t str, Type>,
    depth: usize,
    names: names::Names<'t>,
}

impl<'t> Parser<'t> {
    fn new(text: &'t str) -> Self {
        Parser {
            cursor: Cursor::new(text),
            module: Module::default(),
            type_aliases: FxHashMap::default(),
            attribute_aliases: FxHashMap::default(),
            unread_aliases: FxHashMap::default(),
            alias_expansion: 0,
            spelled_types: FxHashMap::default(),
            depth: 0,
            names: names::Names::default(),
        }
    }

    fn is_over_alias_limit(&self) -> bool {
        self.alias_expansion > MAX_ALIAS_EXPANSION
    }

    /// The error for the use of an alias that stands for nothing.
    fn unknown_alias<T>(&self, sigil: u8, name: &str, position: Position) -> Parsed<T> {
        match self.unread_aliases.get(&(sigil, name)) {
            Some(error) => Err(error.clone()),
            None => {
                let sigil = char::from(sigil);
                malformed(
                    position,
                    format!("the alias '{sigil}{name}' is not defined"),
                )
            }
        }
    }

    /// The generic form of an empty module has a label.
    fn skip_entry_label(&mut self) {
        if self.cursor.peek() == b'^' && self.cursor.prefixed(b'^', "a label").is_ok() {
            self.cursor.eat(b':');
        }
    }

    fn spirv_module(&mut self, is_generic: bool) -> Parsed {
        let position = self.cursor.position();
        let mut attributes = Attributes::default();
        if is_generic {
            self.cursor.expect_tokens("()")?;
            self.properties(&mut attributes)?;
            self.cursor.expect(b'(')?;
        } else {
            self.module_header(&mut attributes)?;
        }
        self.cursor.expect(b'{')?;
        self.skip_entry_label();
        self.body()?;
        if is_generic {
            self.cursor.expect(b')')?;
            self.optional_dictionary(&mut attributes)?;
            self.cursor.expect_tokens(": () -> ()")?;
        }
        let mut model = |key| attributes.remove(key).and_then(|model| model.as_word());
        let (Some(addressing_model), Some(memory_model)) =
            (model("addressing_model"), model("memory_model"))
        else {
            return malformed(
                position,
                "the module needs an addressing model and a memory model",
            );
        };
        (self.module.addressing_model, self.module.memory_model) = (addressing_model, memory_model);
        self.module.name = attributes
            .remove("sym_name")
            .and_then(|name| name.as_str().map(str::to_owned));
        if let Some(Attr::Opaque(text)) = attributes.remove("vce_triple") {
            let vce = attrs::vce(&mut Cursor::new(&text));
            self.module.vce = Some(vce.or_else(|error| {
                malformed(position, format!("in the module's triple, at {error}"))
            })?);
        }
        self.module.attributes = attributes;
        self.cursor.skip_location()
    }

    fn module_header(&mut self, attributes: &mut Attributes) -> Parsed {
        use crate::EnumKind::{AddressingModel, MemoryModel};
        if self.cursor.peek() == b'@' {
            attributes.push("sym_name", Attr::String(self.cursor.symbol()?));
        }
        for (key, kind) in [
            ("addressing_model", AddressingModel),
            ("memory_model", MemoryModel),
        ] {
            attributes.push(
                key,
                Attr::Enum(kind, attrs::enumerant(&mut self.cursor, kind)?),
            );
        }
        if self.cursor.eat_tokens("requires") {
            if self.cursor.rest().starts_with("#spirv.") {
                self.module.vce = Some(attrs::vce(&mut self.cursor)?);
            } else {
                attributes.push("vce_triple", self.attribute(Type::I64)?);
            }
        }
        if self.cursor.eat_tokens("attributes") {
            self.dictionary(attributes)?;
        }
        Ok(())
    }

    /// Reads items up to `close`, with commas between them.
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Parsed) -> Parsed {
        if self.cursor.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.cursor.eat(b',') {
                return self.cursor.expect(close);
            }
        }
    }

    fn nested<T>(&mut self, inner: fn(&mut Self, Type) -> Parsed<T>, integers: Type) -> Parsed<T> {
        if self.depth > MAX_TYPE_DEPTH {
            return self.too_deep();
        }
        self.depth += 1;
        let parsed = inner(self, integers);
        self.depth -= 1;
        parsed
    }

    fn too_deep<T>(&self) -> Parsed<T> {
        unsupported(
            self.cursor.position(),
            format!("types or attributes nested more than {MAX_TYPE_DEPTH} deep"),
        )
    }
}
