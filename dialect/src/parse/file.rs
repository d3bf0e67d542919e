//! What stands around the `spirv.module`s of a text: aliases, builtin modules, and the ops of other
//! dialects that a pipeline has not lowered yet.

use super::cursor::Cursor;
use super::{Parsed, Parser, attrs, unsupported};
use crate::MAX_TYPE_DEPTH;
use crate::error::ParseError;
use crate::ir::{Attr, Attributes, Module, TARGET_ENV, Type};
use crate::spelling::is_identifier_start;

/// A little under the length of a usual line.
const BYTES_PER_OP: usize = 48;

/// An open brace outside any `spirv.module`.
enum Scope {
    Builtin(Wrapper),
    /// A region or a dictionary of another dialect's op.
    Foreign,
}

/// An enclosing builtin module.
struct Wrapper {
    is_generic: bool,
    attributes: Attributes,
    /// How many modules came before it.
    first: usize,
}

#[derive(Default)]
struct File {
    modules: Vec<Module>,
    scopes: Vec<Scope>,
    /// The refusal of the first op of another dialect. Only that dialect knows where its op ends,
    /// so from there on, whatever is not an alias or a module is skipped.
    foreign: Option<Box<ParseError>>,
}

/// Whether `module` is an op here, and not a keyword or a key of some other op.
fn opens_wrapper(mut after_name: Cursor, is_generic: bool) -> bool {
    match is_generic {
        true => after_name.peek() == b'(',
        false => matches!(after_name.peek(), b'{' | b'@') || after_name.eat_tokens("attributes"),
    }
}

fn defines_alias(mut cursor: Cursor) -> bool {
    cursor.prefixed(cursor.peek(), "an alias").is_ok() && cursor.peek() == b'='
}

impl Parser<'_> {
    pub(super) fn file(&mut self) -> Parsed<Vec<Module>> {
        let mut file = File::default();
        while !(self.cursor.at_end() && file.scopes.is_empty()) {
            self.file_item(&mut file)?;
        }
        match file.foreign {
            Some(refusal) if file.modules.is_empty() => Err(refusal),
            _ => Ok(file.modules),
        }
    }

    fn file_item(&mut self, file: &mut File) -> Parsed {
        let is_skipping = file.foreign.is_some();
        match self.cursor.peek() {
            b'!' | b'#'
                if file.scopes.is_empty() && (!is_skipping || defines_alias(self.cursor)) =>
            {
                self.alias()
            }
            b'}' => match file.scopes.pop() {
                Some(Scope::Builtin(wrapper)) => self.close_wrapper(wrapper, &mut file.modules),
                Some(Scope::Foreign) => self.cursor.expect(b'}'),
                None => self.cursor.expected("a module"),
            },
            // The file's metadata, such as `dialect_resources`.
            b'{' if self.cursor.rest().starts_with("{-#") => self.cursor.balanced().map(drop),
            b'{' if is_skipping => {
                file.scopes.push(Scope::Foreign);
                self.cursor.expect(b'{')
            }
            b'%' if !is_skipping => {
                let what = "a value outside a spirv.module";
                file.foreign = unsupported::<()>(self.cursor.position(), what).err();
                Ok(())
            }
            byte if byte == b'"' || is_identifier_start(byte) => self.named_item(file),
            _ if is_skipping && !self.cursor.at_end() => self.cursor.skip_token(),
            _ => self.cursor.expected("a module"),
        }
    }

    fn named_item(&mut self, file: &mut File) -> Parsed {
        let start = self.cursor;
        let is_generic = start.peek() == b'"';
        let name = match is_generic {
            true => self.cursor.raw_string()?,
            false => self.cursor.word(),
        };
        let is_strict = file.foreign.is_none();
        match name {
            "module" | "builtin.module" if is_strict || opens_wrapper(self.cursor, is_generic) => {
                let wrapper = self.open_wrapper(is_generic, file.modules.len())?;
                file.scopes.push(Scope::Builtin(wrapper));
            }
            "spirv.module" if is_strict || !is_generic || self.cursor.peek() == b'(' => {
                let aliased = self.module.clone();
                if file.modules.is_empty() {
                    self.module.reserve(self.cursor.rest().len() / BYTES_PER_OP);
                }
                self.spirv_module(is_generic)?;
                let module = std::mem::replace(&mut self.module, aliased);
                file.modules.push(module);
                self.spelled_types.clear();
            }
            _ if !is_strict => {}
            _ if name.contains('.') => {
                let what = format!("'{name}' outside a spirv.module");
                let refusal = unsupported(start.position(), what);
                if name.starts_with("spirv.") {
                    return refusal;
                }
                file.foreign = refusal.err();
            }
            _ => return start.expected("a module"),
        }
        Ok(())
    }

    /// An alias that cannot be read may serve only other dialects, so it is an error where it is used.
    fn alias(&mut self) -> Parsed {
        let sigil = self.cursor.peek();
        let name = self.cursor.prefixed(sigil, "an alias")?;
        self.cursor.expect(b'=')?;
        let start = self.cursor;
        let defined = match sigil {
            b'!' => self.ty().map(|ty| _ = self.type_aliases.insert(name, ty)),
            _ => (self.aliased_attribute()).map(|it| _ = self.attribute_aliases.insert(name, it)),
        };
        self.spelled_types.clear();
        let Err(error) = defined else { return Ok(()) };
        self.cursor = start;
        if self.is_over_alias_limit() || self.cursor.skip_line().is_err() {
            return Err(error);
        }
        self.unread_aliases.insert((sigil, name), error);
        Ok(())
    }

    /// The attribute, and the length of the text that it stands for.
    fn aliased_attribute(&mut self) -> Parsed<(Attr, usize)> {
        let before = self.cursor.offset + self.alias_expansion;
        let value = self.attribute(Type::I64)?;
        if self.cursor.peek() == b':' {
            return self.cursor.expected("the end of the alias");
        }
        if attrs::height(&value) > MAX_TYPE_DEPTH {
            return self.too_deep();
        }
        Ok((value, self.cursor.offset + self.alias_expansion - before))
    }

    fn open_wrapper(&mut self, is_generic: bool, first: usize) -> Parsed<Wrapper> {
        let mut attributes = Attributes::default();
        if is_generic {
            self.cursor.expect_tokens("()")?;
            self.properties(&mut Attributes::default())?;
            self.cursor.expect_tokens("({")?;
            self.skip_entry_label();
        } else {
            if self.cursor.peek() == b'@' {
                self.cursor.symbol()?;
            }
            if self.cursor.eat_tokens("attributes") {
                self.dictionary(&mut attributes)?;
            }
            self.cursor.expect(b'{')?;
        }
        Ok(Wrapper {
            is_generic,
            attributes,
            first,
        })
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
}
