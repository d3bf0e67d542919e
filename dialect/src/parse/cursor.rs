//! Tokens, read on demand. A cursor is copied to look ahead.

use std::fmt::Display;

use crate::error::ParseError;
use crate::ir::{Location, Position};
use crate::spelling::{is_identifier_part, is_identifier_start};

/// Boxed, to keep the frames of recursive calls small.
pub(super) type Parsed<T = ()> = Result<T, Box<ParseError>>;

/// Always rests on a token, or at the end.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'t> {
    text: &'t str,
    pub offset: usize,
    line: u32,
    line_start: usize,
}

/// A number whose type is not known yet.
#[derive(Clone, Copy)]
pub(super) enum Number {
    Integer {
        negative: bool,
        magnitude: u64,
        hexadecimal: bool,
    },
    Float(f64),
}

fn word_length(bytes: &[u8]) -> usize {
    let end = bytes.iter().position(|&byte| !is_identifier_part(byte));
    end.unwrap_or(bytes.len())
}

#[cold]
pub(super) fn malformed<T>(position: Position, message: impl Into<String>) -> Parsed<T> {
    Err(Box::new(ParseError::Malformed {
        position,
        message: message.into(),
    }))
}

#[cold]
pub(super) fn unsupported<T>(position: Position, message: impl Into<String>) -> Parsed<T> {
    Err(Box::new(ParseError::Unsupported {
        position,
        message: message.into(),
    }))
}

impl<'t> Cursor<'t> {
    pub fn new(text: &'t str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let mut cursor = Cursor {
            text,
            offset: 0,
            line: 1,
            line_start: 0,
        };
        cursor.advance(0);
        cursor
    }

    pub fn position(&self) -> Position {
        Position {
            line: self.line,
            column: (self.offset - self.line_start + 1) as u32,
        }
    }

    pub fn rest(&self) -> &'t str {
        &self.text[self.offset..]
    }

    fn bytes(&self) -> &'t [u8] {
        &self.text.as_bytes()[self.offset..]
    }

    /// The next byte, or 0 at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.offset).copied().unwrap_or(0)
    }

    pub fn at_end(&self) -> bool {
        self.offset == self.text.len()
    }

    /// Moves past `length` bytes of one line, and the space and comments after them.
    #[inline]
    pub fn advance(&mut self, length: usize) {
        let bytes = self.text.as_bytes();
        self.offset += length;
        // Most tokens are followed by the next one, or by one space.
        self.offset += usize::from(bytes.get(self.offset) == Some(&b' '));
        if matches!(bytes.get(self.offset), Some(..=b' ' | b'/')) {
            self.skip_space();
        }
    }

    fn skip_space(&mut self) {
        loop {
            self.offset += self.run(0, |byte| byte == b' ');
            match self.bytes() {
                [b'\t' | b'\r', ..] => self.offset += 1,
                [b'\n', ..] => {
                    self.offset += 1;
                    (self.line, self.line_start) = (self.line.saturating_add(1), self.offset);
                }
                [b'/', b'/', ..] => self.offset += self.run(2, |byte| byte != b'\n'),
                _ => return,
            }
        }
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> &'t str {
        let taken = &self.text[self.offset..self.offset + length];
        self.advance(length);
        taken
    }

    fn run(&self, from: usize, belongs: impl Fn(u8) -> bool) -> usize {
        let bytes = self.bytes();
        from + bytes[from..]
            .iter()
            .position(|&byte| !belongs(byte))
            .unwrap_or(bytes.len() - from)
    }

    #[cold]
    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        let found: String = self
            .rest()
            .chars()
            .take_while(|c| !c.is_whitespace())
            .take(24)
            .collect();
        match self.at_end() {
            true => malformed(
                self.position(),
                format!("expected {what}, found the end of the text"),
            ),
            false => malformed(
                self.position(),
                format!("expected {what}, found '{}'", found.escape_debug()),
            ),
        }
    }

    #[cold]
    fn expected_tokens(&self, tokens: impl Display) -> Parsed {
        self.expected(&format!("'{tokens}'"))
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Parsed {
        if self.eat(byte) {
            Ok(())
        } else {
            self.expected_tokens(char::from(byte))
        }
    }

    /// Moves past the punctuation and keywords of `tokens`, or stays where it is.
    #[inline]
    pub fn eat_tokens(&mut self, tokens: &str) -> bool {
        let mut ahead = *self;
        let mut rest = tokens.as_bytes();
        while let Some(&first) = rest.first() {
            let length = match first {
                b' ' => {
                    rest = &rest[1..];
                    continue;
                }
                _ if ahead.peek() != first => return false,
                b'-' => 2,
                _ if is_identifier_part(first) => match word_length(rest) {
                    length if length == word_length(ahead.bytes()) => length,
                    _ => return false,
                },
                _ => 1,
            };
            if length > 1 && !ahead.bytes().starts_with(&rest[..length]) {
                return false;
            }
            ahead.advance(length);
            rest = &rest[length..];
        }
        *self = ahead;
        true
    }

    pub fn expect_tokens(&mut self, tokens: &str) -> Parsed {
        if self.eat_tokens(tokens) {
            Ok(())
        } else {
            self.expected_tokens(tokens.trim())
        }
    }

    pub fn identifier(&mut self, what: &str) -> Parsed<&'t str> {
        if !is_identifier_start(self.peek()) {
            return self.expected(what);
        }
        Ok(self.take(word_length(self.bytes())))
    }

    /// The name after `%`, `^`, `!` or `#`.
    #[inline]
    pub fn prefixed(&mut self, sigil: u8, what: &str) -> Parsed<&'t str> {
        let length = match self.peek() == sigil {
            true => self.run(1, |byte| is_identifier_part(byte) || byte == b'-'),
            false => 0,
        };
        if length < 2 {
            return self.expected(what);
        }
        let name = &self.text[self.offset + 1..self.offset + length];
        self.advance(length);
        Ok(name)
    }

    /// An enumerant's name or number.
    pub fn word(&mut self) -> &'t str {
        self.take(word_length(self.bytes()))
    }

    /// Decimal digits alone, as in the `0x` of a shape.
    pub fn decimal(&mut self) -> Parsed<u32> {
        let length = self.run(0, |byte| byte.is_ascii_digit());
        match self.rest()[..length].parse() {
            Ok(value) => {
                self.advance(length);
                Ok(value)
            }
            Err(_) => self.expected("a number of at most 32 bits"),
        }
    }

    pub fn at_number(&self) -> bool {
        self.peek().is_ascii_digit() || self.peek() == b'-'
    }

    pub fn number(&mut self) -> Parsed<Number> {
        let negative = self.eat(b'-');
        let hexadecimal = self.bytes().starts_with(b"0x");
        let (start, radix) = if hexadecimal { (2, 16) } else { (0, 10) };
        let mut end = self.run(start, |byte| char::from(byte).is_digit(radix));
        let number = if !hexadecimal && end > 0 && self.bytes().get(end) == Some(&b'.') {
            end = self.run(end + 1, |byte| byte.is_ascii_digit());
            if let [b'e' | b'E', next, ..] = self.bytes()[end..] {
                end = self.run(end + 1 + usize::from(matches!(next, b'+' | b'-')), |byte| {
                    byte.is_ascii_digit()
                });
            }
            let value = self.rest()[..end].parse::<f64>().ok();
            value.map(|value| Number::Float(if negative { -value } else { value }))
        } else {
            let magnitude = u64::from_str_radix(&self.rest()[start..end], radix).ok();
            magnitude.map(|magnitude| Number::Integer {
                negative,
                magnitude,
                hexadecimal,
            })
        };
        let Some(number) = number else {
            return self.expected("a number of at most 64 bits");
        };
        self.advance(end);
        Ok(number)
    }

    /// A string as it is spelled, without its quotes.
    pub fn raw_string(&mut self) -> Parsed<&'t str> {
        if self.peek() != b'"' {
            return self.expected("a string");
        }
        let mut end = 1;
        loop {
            match self.bytes()[end..] {
                [b'"', ..] => return Ok(&self.take(end + 1)[1..end]),
                [] | [b'\n', ..] => {
                    return malformed(self.position(), "the string does not end on its line");
                }
                [b'\\', b'"' | b'\\', ..] => end += 2,
                _ => end += 1,
            }
        }
    }

    pub fn string(&mut self) -> Parsed<Vec<u8>> {
        let position = self.position();
        let mut rest = self.raw_string()?.as_bytes();
        let mut bytes = Vec::with_capacity(rest.len());
        loop {
            let (byte, length) = match *rest {
                [] => return Ok(bytes),
                [b'\\', b'n', ..] => (Some(b'\n'), 2),
                [b'\\', b't', ..] => (Some(b'\t'), 2),
                [b'\\', escaped @ (b'"' | b'\\'), ..] => (Some(escaped), 2),
                [b'\\', ..] => (rest.get(1..3).and_then(hex_byte), 3),
                [byte, ..] => (Some(byte), 1),
            };
            let Some(byte) = byte else {
                return malformed(position, "the string has an unknown escape");
            };
            bytes.push(byte);
            rest = &rest[length..];
        }
    }

    pub fn text_string(&mut self) -> Parsed<String> {
        Ok(String::from_utf8(self.string()?)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    }

    pub fn symbol(&mut self) -> Parsed<String> {
        if !self.eat(b'@') {
            return self.expected("a symbol");
        }
        match self.peek() {
            b'"' => self.text_string(),
            _ => self.identifier("a symbol's name").map(str::to_owned),
        }
    }

    /// Moves past a bracketed group, whatever it holds, and returns its text.
    pub fn balanced(&mut self) -> Parsed<&'t str> {
        let (start, mut depth) = (self.offset, 0usize);
        loop {
            match self.bytes() {
                [] => return self.expected("a closing bracket"),
                [b'"', ..] => drop(self.raw_string()?),
                // An arrow, or a constraint of an affine set.
                [b'-', b'>', ..] | [b'>', b'=', b' ', ..] | [b'<', b'=', ..] => self.advance(2),
                [b'(' | b'[' | b'{' | b'<', ..] => {
                    depth += 1;
                    self.advance(1);
                }
                [b')' | b']' | b'}' | b'>', ..] => {
                    let end = self.offset + 1;
                    self.advance(1);
                    if depth <= 1 {
                        return Ok(&self.text[start..end]);
                    }
                    depth -= 1;
                }
                _ => self.advance(self.rest().chars().next().map_or(1, char::len_utf8)),
            }
        }
    }

    /// Moves past a string, a name with its sigil, or else one character.
    pub fn skip_token(&mut self) -> Parsed {
        match self.bytes() {
            [] => return self.expected("more"),
            [b'"', ..] => drop(self.raw_string()?),
            [b'%' | b'@' | b'#' | b'!' | b'^', rest @ ..] => self.advance(1 + word_length(rest)),
            _ => self.advance(self.rest().chars().next().map_or(1, char::len_utf8)),
        }
        Ok(())
    }

    /// Moves past tokens and bracketed groups until `is_end`, and returns their text.
    fn skip_until(&mut self, is_end: impl Fn(&Self) -> bool) -> Parsed<&'t str> {
        let (start, mut end) = (self.offset, self.offset);
        while !is_end(self) {
            let (at, rest) = (self.offset, self.rest());
            end = at
                + match self.peek() {
                    b'(' | b'[' | b'{' | b'<' => self.balanced()?.len(),
                    b'"' => self.raw_string()?.len() + 2,
                    _ if self.at_end() => return self.expected("a closing bracket"),
                    _ => self
                        .take(rest.chars().next().map_or(1, char::len_utf8))
                        .len(),
                };
        }
        Ok(&self.text[start..end])
    }

    /// Moves past a value in a dictionary, whatever it is, and returns its text.
    pub fn skip_entry(&mut self) -> Parsed<&'t str> {
        self.skip_until(|at| matches!(at.peek(), b',' | b'}'))
    }

    /// Moves past the rest of the line, and of any group that opens on it.
    pub fn skip_line(&mut self) -> Parsed<&'t str> {
        let line = self.line;
        self.skip_until(|at| at.line > line || at.at_end())
    }

    /// Moves past a `loc(..)`, if there is one, and gives it if it is a plain place in a file.
    pub fn location(&mut self) -> Parsed<Option<Box<Location>>> {
        if self.peek() != b'l' {
            return Ok(None);
        }
        let mut inside = *self;
        self.skip_location()?;
        let mut read = || {
            inside.eat_tokens("loc(").then_some(())?;
            let file = inside.string().ok()?;
            let mut number = || inside.eat(b':').then(|| inside.decimal().ok())?;
            let (line, column) = (number()?, number()?);
            let position = Position { line, column };
            Some(Box::new(Location { file, position }))
        };
        Ok(read())
    }

    /// Moves past a `loc(..)`, if there is one.
    pub fn skip_location(&mut self) -> Parsed {
        if self.peek() != b'l' {
            return Ok(());
        }
        let mut ahead = *self;
        if ahead.eat_tokens("loc") && ahead.peek() == b'(' {
            ahead.balanced()?;
            *self = ahead;
        }
        Ok(())
    }
}

pub(super) fn hex_byte(digits: &[u8]) -> Option<u8> {
    let digit = |index: usize| char::from(*digits.get(index)?).to_digit(16);
    Some((digit(0)? * 16 + digit(1)?) as u8)
}
