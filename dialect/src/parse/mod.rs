//! From text to the dialect.
//!
//! Regions are followed with a stack of their own, so their depth has no limit.

mod attrs;
mod cursor;
mod formats;
mod names;
mod ops;
mod regions;
mod types;

use rustc_hash::FxHashMap;

use cursor::{Cursor, Parsed, malformed, unsupported};
pub(crate) use cursor::{is_identifier_part, is_identifier_start};

use crate::MAX_TYPE_DEPTH;
use crate::error::ParseError;
use crate::ir::{Attr, Attributes, Module, Type};
use crate::passes::TARGET_ENV;

/// How much text the attribute aliases of one input may stand for, in all.
const MAX_ALIAS_EXPANSION: usize = 64 << 20;

/// A little under the length of a usual line.
const BYTES_PER_OP: usize = 48;

/// Reads every `spirv.module` of a text, in custom or generic form, as MLIR 22, 19 or 16 spell it.
/// The modules are not verified.
pub fn parse(text: &str) -> Result<Vec<Module>, ParseError> {
    Parser::new(text).file().map_err(|error| *error)
}

/// The `#spirv.vce` that a text starts with.
pub(crate) fn triple(text: &str) -> Option<crate::ir::Vce> {
    attrs::vce(&mut Cursor::new(text)).ok()
}

/// An enclosing builtin module.
struct Wrapper {
    is_generic: bool,
    attributes: Attributes,
    /// How many modules came before it.
    first: usize,
}

struct Parser<'t> {
    cursor: Cursor<'t>,
    /// Between modules, this holds only the types that aliases have made.
    module: Module,
    type_aliases: FxHashMap<&'t str, Type>,
    /// Each with the length of the text that it stands for.
    attribute_aliases: FxHashMap<&'t str, (Attr, usize)>,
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
            alias_expansion: 0,
            spelled_types: FxHashMap::default(),
            depth: 0,
            names: names::Names::default(),
        }
    }

    fn file(&mut self) -> Parsed<Vec<Module>> {
        let mut modules = Vec::new();
        let mut wrappers = Vec::new();
        while !(self.cursor.at_end() && wrappers.is_empty()) {
            let start = self.cursor;
            let name = match self.cursor.peek() {
                b'!' | b'#' if wrappers.is_empty() => {
                    self.alias()?;
                    continue;
                }
                b'}' if !wrappers.is_empty() => {
                    if let Some(wrapper) = wrappers.pop() {
                        self.close_wrapper(wrapper, &mut modules)?;
                    }
                    continue;
                }
                b'"' => self.cursor.raw_string()?,
                _ => self.cursor.identifier("a module")?,
            };
            let is_generic = start.peek() == b'"';
            match name {
                "module" | "builtin.module" => {
                    let mut attributes = Attributes::default();
                    self.open_wrapper(is_generic, &mut attributes)?;
                    wrappers.push(Wrapper {
                        is_generic,
                        attributes,
                        first: modules.len(),
                    });
                }
                "spirv.module" => {
                    let aliased = self.module.clone();
                    if modules.is_empty() {
                        self.module.reserve(self.cursor.rest().len() / BYTES_PER_OP);
                    }
                    self.spirv_module(is_generic)?;
                    modules.push(std::mem::replace(&mut self.module, aliased));
                    self.spelled_types.clear();
                }
                _ if name.contains('.') => {
                    return unsupported(
                        start.position(),
                        format!("'{name}' outside a spirv.module"),
                    );
                }
                _ => return start.expected("a module"),
            }
        }
        Ok(modules)
    }

    fn alias(&mut self) -> Parsed {
        let sigil = self.cursor.peek();
        let name = self.cursor.prefixed(sigil, "an alias")?;
        self.cursor.expect(b'=')?;
        if sigil == b'!' {
            let ty = self.ty()?;
            self.type_aliases.insert(name, ty);
            self.spelled_types.clear();
        } else {
            let before = self.cursor.offset + self.alias_expansion;
            let value = self.attribute(Type::I64)?;
            if attrs::height(&value) > MAX_TYPE_DEPTH {
                return self.too_deep();
            }
            self.attribute_aliases.insert(
                name,
                (value, self.cursor.offset + self.alias_expansion - before),
            );
        }
        Ok(())
    }

    fn open_wrapper(&mut self, is_generic: bool, attributes: &mut Attributes) -> Parsed {
        if is_generic {
            self.cursor.expect_tokens("()")?;
            self.properties(&mut Attributes::default())?;
            self.cursor.expect_tokens("({")?;
            self.skip_entry_label();
            return Ok(());
        }
        if self.cursor.peek() == b'@' {
            self.cursor.symbol()?;
        }
        if self.cursor.eat_tokens("attributes") {
            self.dictionary(attributes)?;
        }
        self.cursor.expect(b'{')
    }

    /// The generic form of an empty module has a label.
    fn skip_entry_label(&mut self) {
        if self.cursor.peek() == b'^' && self.cursor.prefixed(b'^', "a label").is_ok() {
            self.cursor.eat(b':');
        }
    }

    /// The modules inside inherit the wrapper's target environment.
    fn close_wrapper(&mut self, mut wrapper: Wrapper, modules: &mut [Module]) -> Parsed {
        self.cursor.expect(b'}')?;
        if wrapper.is_generic {
            self.cursor.expect(b')')?;
            self.optional_dictionary(&mut wrapper.attributes)?;
            self.cursor.expect_tokens(": () -> ()")?;
        }
        if let Some(environment @ Attr::Opaque(_)) = wrapper.attributes.get(TARGET_ENV) {
            for module in &mut modules[wrapper.first..] {
                if !module.attributes.contains(TARGET_ENV) {
                    module.attributes.set(TARGET_ENV, environment.clone());
                }
            }
        }
        self.cursor.skip_location()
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
