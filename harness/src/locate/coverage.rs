//! The code that one run reached, from the JSON of `llvm-cov export`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use serde::Deserialize;

/// `CounterMappingRegion::CodeRegion` and `ExpansionRegion`. The others are gaps and skipped text.
const CODE_KINDS: [u64; 2] = [0, 1];

/// A line and a column.
pub(super) type Position = (u64, u64);

/// A stretch of source that runs as a whole, or one outcome of a condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Region {
    pub(super) start: Position,
    end: Position,
    outcome: Option<bool>,
}

/// What ran of one source file. The instances of a generic function count as one.
#[derive(Default)]
pub(super) struct SourceFile {
    pub(super) regions: BTreeSet<Region>,
    /// The end and the symbol of each function, by its start.
    functions: BTreeMap<Position, (Position, String)>,
}

#[derive(Default)]
pub(super) struct Coverage(pub(super) BTreeMap<String, SourceFile>);

#[derive(Deserialize)]
struct Export {
    data: Vec<Data>,
}

#[derive(Deserialize)]
struct Data {
    functions: Vec<Function>,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    /// Its own first, then those of its macros.
    filenames: Vec<String>,
    /// Start, end, count, file, expanded file and kind.
    regions: Vec<[u64; 8]>,
    /// The same, with a count for true and one for false.
    #[serde(default)]
    branches: Vec<[u64; 9]>,
}

impl Region {
    fn of(numbers: &[u64], outcome: Option<bool>) -> Self {
        Self {
            start: (numbers[0], numbers[1]),
            end: (numbers[2], numbers[3]),
            outcome,
        }
    }
}

impl Coverage {
    pub(super) fn read(json: impl Read) -> serde_json::Result<Self> {
        let export: Export = serde_json::from_reader(json)?;
        let mut coverage = Self::default();
        for function in export.data.into_iter().flat_map(|it| it.functions) {
            coverage.add(function);
        }
        Ok(coverage)
    }

    fn add(&mut self, function: Function) {
        let own =
            || (function.regions.iter()).filter(|it| it[5] == 0 && CODE_KINDS.contains(&it[7]));
        let mut ran = Vec::from_iter(own().filter(|it| it[4] > 0).map(|it| Region::of(it, None)));
        let (Some(path), Some(first)) = (function.filenames.first(), ran.first().copied()) else {
            return;
        };
        for branch in function.branches.iter().filter(|it| it[6] == 0) {
            let taken = [(true, branch[4]), (false, branch[5])]
                .into_iter()
                .filter(|it| it.1 > 0);
            ran.extend(taken.map(|(outcome, _)| Region::of(branch, Some(outcome))));
        }
        let widened =
            |(start, end): (Position, Position), it: Region| (start.min(it.start), end.max(it.end));
        let (start, end) =
            (own().map(|it| Region::of(it, None))).fold((first.start, first.end), widened);
        let file = self.0.entry(path.clone()).or_default();
        file.regions.extend(ran);
        file.functions.entry(start).or_insert((end, function.name));
    }
}

impl SourceFile {
    /// The start and the symbol of the outermost function, so that a closure counts as its parent.
    pub(super) fn function_around(&self, region: Region) -> Option<(Position, &str)> {
        let mut earlier = self.functions.range(..=region.start);
        let (start, (_, symbol)) = earlier.find(|(_, (end, _))| region.end <= *end)?;
        Some((*start, symbol))
    }
}

/// A symbol's qualified name, without generic arguments, parameters and a return type.
pub(super) fn plain_name(symbol: &str) -> String {
    // A static function's symbol starts with its file.
    let symbol = symbol.rsplit([':', ';']).next().unwrap_or(symbol);
    let demangled =
        addr2line::demangle_auto(symbol.into(), None).replace("(anonymous namespace)::", "");
    let (mut name, mut depth, mut previous) = (String::new(), 0_usize, ' ');
    // Rust writes a method as `<Type as Trait>::method`.
    let is_method = demangled.starts_with('<');
    let mut is_in_trait = false;
    for c in demangled.chars().skip(is_method.into()) {
        match c {
            '<' => depth += 1,
            '>' if previous == '-' => {}
            '>' if depth == 0 => is_in_trait = false,
            '>' => depth -= 1,
            _ if depth > 0 || is_in_trait => {}
            ' ' if is_method => is_in_trait = true,
            ' ' => name.clear(),
            '(' if !is_method => break,
            _ => name.push(c),
        }
        previous = c;
    }
    name.trim_end_matches(':').replace("::::", "::")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_c_cxx_and_rust_are_plain() {
        for (symbol, name) in [
            ("phi.c:read_phi", "read_phi"),
            (
                "_ZN4mlir5spirv10Serializer7processINS0_6LoopOpEEEbT_",
                "mlir::spirv::Serializer::process",
            ),
            ("a.cpp;_ZN12_GLOBAL__N_16Parser4nextEv", "Parser::next"),
            (
                "_RNvXCs1_4demoNtB2_6ReaderNtNtCs2_4core3fmt7Display3fmt",
                "demo::Reader::fmt",
            ),
            ("_RINvCs1_4demo4readmEB2_", "demo::read"),
        ] {
            assert_eq!(plain_name(symbol), name);
        }
    }

    #[test]
    fn a_lambda_counts_as_its_function_and_an_outcome_as_a_region() {
        let json = r#"{"data": [{"files": [], "functions": [
            {"name": "outer", "filenames": ["a.cpp"], "regions": [[1,1,9,2,1,0,0,0], [7,1,8,2,0,0,0,0]],
             "branches": [[6,5,6,9,0,1,0,0,4]]},
            {"name": "lambda", "filenames": ["a.cpp"], "regions": [[3,1,4,2,1,0,0,0]]},
            {"name": "idle", "filenames": ["b.cpp"], "regions": [[1,1,2,2,0,0,0,0]]}]}]}"#;
        let coverage = Coverage::read(json.as_bytes()).unwrap();
        assert_eq!(Vec::from_iter(coverage.0.keys()), ["a.cpp"]);
        let file = &coverage.0["a.cpp"];
        let seen = |&it: &Region| (it.start.0, it.outcome, file.function_around(it).unwrap().1);
        assert_eq!(
            Vec::from_iter(file.regions.iter().map(seen)),
            [
                (1, None, "outer"),
                (3, None, "outer"),
                (6, Some(false), "outer")
            ]
        );
    }
}
