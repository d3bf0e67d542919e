//! The crate's modules import one another in one direction only.

use std::fs;
use std::path::Path;

/// A module may import those before it. `ir` and `ops` are one layer, as an op names its row and a
/// row checks its ops.
const LAYERS: &str = "syntax grammar binary enums spelling extension decoration ir+ops error cfg \
                      verify builder parse print serialize deserialize rewrite passes";

/// The module behind each name that the crate's root exports.
const EXPORTS: [(&str, &str); 8] = [
    ("Syntax", "syntax"),
    ("EnumKind", "enums"),
    ("Module", "ir"),
    ("OpKind op_table", "ops"),
    (
        "Culprit DeserializeError ParseError PrintError SerializeError VerifyError",
        "error",
    ),
    ("check_op", "verify"),
    ("print_generic", "print"),
    ("SerializeOptions serialize_with", "serialize"),
];

fn layer(name: &str) -> usize {
    let export = EXPORTS
        .iter()
        .find(|(names, _)| names.split(' ').any(|it| it == name));
    let module = export.map_or(name, |(_, module)| module);
    let mut layers = LAYERS.split_whitespace();
    let found = layers.position(|layer| layer.split('+').any(|it| it == module));
    found.unwrap_or_else(|| panic!("{name} is in no layer"))
}

fn code(path: &Path) -> String {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap();
        return entries.map(|entry| code(&entry.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines = text.split_inclusive('\n');
    lines
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect()
}

/// The first segment of each path that starts with `crate::`.
fn imports(code: &str) -> Vec<&str> {
    fn first_segment(path: &str) -> &str {
        let mut words = path
            .trim_start()
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        words.next().unwrap()
    }
    let paths = code
        .split("crate::")
        .skip(1)
        .flat_map(|rest| match rest.strip_prefix('{') {
            Some(list) => list.split_once('}').unwrap().0.split(',').collect(),
            None => vec![rest],
        });
    let names = paths.map(first_segment);
    names
        .filter(|name| !["", "MAX_TYPE_DEPTH"].contains(name))
        .collect()
}

#[test]
fn no_module_imports_one_above_it() {
    let mut count = 0;
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        for import in imports(&code(&path))
            .into_iter()
            .filter(|_| module != "lib")
        {
            assert!(layer(import) <= layer(module), "{module} imports {import}");
            count += 1;
        }
    }
    assert!(count > 100, "only {count} imports were found");
}
