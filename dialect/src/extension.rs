//! The attributes of the `spvx` extension. MLIR has none of them.
//!
//! Besides these, `spvx.` before a decoration's snake-case name is that decoration, where the plain
//! name is taken or unknown to MLIR.

/// What every name of the extension starts with.
pub(crate) const PREFIX: &str = "spvx.";
/// On a function: a branch may leave its region, a value is visible wherever it dominates, and a
/// loop may name its continue target as its one successor.
pub(crate) const OPEN_REGIONS: &str = "spvx.open_regions";
/// On a loop: the literals that follow its control mask.
pub const CONTROL_OPERANDS: &str = "spvx.control_operands";
/// On a conditional branch: weights that `branch_weights` may not hold.
pub(crate) const BRANCH_WEIGHTS: &str = "spvx.branch_weights";
/// On an entry point: its name, where that is not its function's symbol.
pub const ENTRY_NAME: &str = "spvx.entry_name";
/// An `OpName` or `OpMemberName`. On a symbol or a named struct, it replaces the implied one.
pub(crate) const NAME: &str = "spvx.name";
/// `[@file, line, column]`: an `OpLine` before the instruction. Without a value, an `OpNoLine`.
pub(crate) const LINE: &str = "spvx.line";
/// On a branch that only forwards its block's arguments: block and target are one in the binary.
pub(crate) const SAME_BLOCK: &str = "spvx.same_block";
/// On a buffer's global variable: do not add `Block` to its struct.
pub const NO_BLOCK: &str = "spvx.no_block";
/// On a type: a number that keeps it apart from its equals.
pub(crate) const COPY: &str = "spvx.copy";
/// On an array: the type of its length, where that is not `i32`.
pub(crate) const LENGTH_TYPE: &str = "spvx.length_type";

/// Whether an attribute has no bearing on what a module means, and so is left out for MLIR.
pub(crate) fn is_incidental(name: &str) -> bool {
    matches!(
        name,
        NAME | LINE | SAME_BLOCK | NO_BLOCK | COPY | LENGTH_TYPE
    )
}

/// Whether a symbol or struct name is one that a deserializer made up, and so gives no `OpName`.
pub(crate) fn is_made_up(name: &str) -> bool {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    stem.len() < name.len()
        && matches!(
            stem,
            "spirv_var_" | "spirv_fn_" | "spirv_spec_const_" | "spirv_struct_" | "spirv_id_"
        )
}
