//! The shapes that rows share. `format` explains the syntax strings.

use super::TypeRule::*;
use super::classes::*;
use super::{Arity, Check, Place, Shape, Slot, SlotKind as K, TypeClass, TypeRule};
use crate::EnumKind as E;
use crate::Syntax::{self, Mlir17, Mlir19, Mlir20, Mlir22};
use crate::ir::Type;
use crate::ops::checks;

const fn attr(name: &'static str, kind: K) -> Slot {
    Slot {
        name,
        arity: Arity::One,
        kind,
    }
}

const fn ruled(name: &'static str, class: TypeClass, rule: TypeRule) -> Slot {
    attr(name, K::Operand(class, rule))
}

const fn value(name: &'static str, class: TypeClass) -> Slot {
    ruled(name, class, Given)
}

/// An operand of the same type as an earlier one.
const fn like(name: &'static str, operand: usize) -> Slot {
    ruled(name, ANY, Same(operand))
}

const fn optional(slot: Slot) -> Slot {
    Slot {
        arity: Arity::Optional,
        ..slot
    }
}

const fn many(slot: Slot) -> Slot {
    Slot {
        arity: Arity::Many,
        ..slot
    }
}

const fn takes(slots: &'static [Slot]) -> Shape {
    Shape {
        slots,
        results: Arity::Zero,
        result_class: ANY,
        result_rule: Given,
        place: Place::Block,
        formats: &[],
        check: None,
    }
}

impl Shape {
    const fn gives(self, result_class: TypeClass) -> Shape {
        Shape {
            results: Arity::One,
            result_class,
            ..self
        }
    }

    const fn infers(self, result_rule: TypeRule) -> Shape {
        Shape {
            results: Arity::One,
            result_rule,
            ..self
        }
    }

    const fn with_results(self, results: Arity) -> Shape {
        Shape { results, ..self }
    }

    const fn terminator(self) -> Shape {
        Shape {
            place: Place::Terminator,
            ..self
        }
    }

    const fn global(self) -> Shape {
        Shape {
            place: Place::Module,
            ..self
        }
    }

    const fn checked(self, check: Check) -> Shape {
        Shape {
            check: Some(check),
            ..self
        }
    }

    const fn spelled(self, formats: &'static [(Syntax, &'static str)]) -> Shape {
        Shape { formats, ..self }
    }
}

/// `NAME [slots] .modifiers(..) => "format", Older "format";`
macro_rules! shapes {
    ($($name:ident [$($slot:expr),*] $(.$method:ident($($argument:expr),*))*
        $(=> $format:literal $(, $older:ident $older_format:literal)*)?;)*) => {
        $(pub(super) static $name: Shape = takes(&[$($slot),*])$(.$method($($argument),*))*
            .spelled(&[$((Mlir22, $format) $(, ($older, $older_format))*)?]);)*
    };
}

const POINTER_OPERAND: Slot = value("pointer", POINTER);
const MEMORY_SCOPE: Slot = attr("memory_scope", K::EnumId(E::Scope));
const EXECUTION_SCOPE: Slot = attr("execution_scope", K::EnumId(E::Scope));
const SEMANTICS: Slot = attr("semantics", K::EnumId(E::MemorySemantics));
const MEMORY_SEMANTICS: Slot = attr("memory_semantics", K::EnumId(E::MemorySemantics));
const GROUP_OPERATION: Slot = attr("group_operation", K::Enum(E::GroupOperation));
const CLUSTER_SIZE: Slot = optional(value("cluster_size", INT));
const MEMORY_ACCESS: Slot = optional(attr("memory_access", K::Enum(E::MemoryAccess)));
const MEMORY_OPERAND: Slot = optional(attr("memory_operand", K::Enum(E::MemoryAccess)));
const ALIGNMENT: Slot = optional(attr("alignment", K::Alignment));
const MATRIX_LAYOUT: Slot = attr("matrix_layout", K::EnumId(E::CooperativeMatrixLayout));
const PACKED_FORMAT: Slot = optional(attr("format", K::Enum(E::PackedVectorFormat)));
const IMAGE_MASK: Slot = optional(attr("image_operands", K::Enum(E::ImageOperands)));
const IMAGE_ARGUMENTS: Slot = many(value("operand_arguments", ANY));
const SAMPLED: Slot = value("sampled_image", SAMPLED_IMAGE);
const SYMBOL_NAME: Slot = attr("sym_name", K::SymbolName);
const TYPE: Slot = attr("type", K::Type);
const FUNCTION_TYPE: Slot = attr("function_type", K::Type);
const ARGUMENT_ATTRIBUTES: Slot = optional(attr("arg_attrs", K::Other));
const RESULT_ATTRIBUTES: Slot = optional(attr("res_attrs", K::Other));

// Arithmetic, bits and logic.
shapes! {
    INT_UNARY [value("operand", INTS)].infers(Same(0)) => " %0 : T0D";
    INT32_UNARY [value("operand", INTS32)].infers(Same(0)) => " %0 : T0D";
    FLOAT_UNARY [value("operand", FLOATS)].infers(Same(0)) => " %0 : T0D";
    NARROW_FLOAT_UNARY [value("operand", NARROW_FLOATS)].infers(Same(0)) => " %0 : T0D";
    BOOL_UNARY [value("operand", BOOLS)].infers(Same(0)) => " %0 : T0D";
    INT_NEGATE [value("operand", INT_ELEMENTS)].infers(Same(0)) => " %0D : R";
    FLOAT_NEGATE [value("operand", FLOAT_ELEMENTS)].infers(Same(0)) => " %0D : R";
    INT_BINARY [value("lhs", INTS), like("rhs", 0)].infers(Same(0)) => " %0, %1D : R";
    FLOAT_BINARY [value("lhs", FLOATS), like("rhs", 0)].infers(Same(0)) => " %0, %1D : R";
    NARROW_FLOAT_BINARY [value("lhs", NARROW_FLOATS), like("rhs", 0)].infers(Same(0)) => " %0, %1D : R";
    INT_ARITHMETIC [value("lhs", INT_ELEMENTS), like("rhs", 0)].infers(Same(0)) => " %0, %1D : R";
    FLOAT_ARITHMETIC [value("lhs", FLOAT_ELEMENTS), like("rhs", 0)].infers(Same(0)) => " %0, %1D : R";
    INT_WIDE_BINARY [value("lhs", INTS), like("rhs", 0)].gives(STRUCT).checked(checks::pair_of_operands) => "D %0, %1 : R";
    FLOAT_TERNARY [value("x", FLOATS), like("y", 0), like("z", 0)].infers(Same(0)) => " %0, %1, %2D : R";
    INT_TERNARY [value("x", INTS), like("y", 0), like("z", 0)].infers(Same(0)) => " %0, %1, %2D : R";
    MIX [value("x", FLOATS), like("y", 0), like("a", 0)].infers(Same(0)) => "D %0 : T0, %1 : T1, %2 : T2 -> R";
    SHIFT [value("base", INTS), value("shift", INTS)].infers(Same(0)).checked(checks::same_lanes) => " %0, %1D : T0, T1";
    BIT_FIELD_INSERT [value("base", INTS), like("insert", 0), value("offset", INT), value("count", INT)].infers(Same(0))
        => " %0, %1, %2, %3D : T0, T2, T3";
    BIT_FIELD_EXTRACT [value("base", INTS), value("offset", INT), value("count", INT)].infers(Same(0))
        => " %0, %1, %2D : T0, T1, T2";
    INT_COMPARE [value("lhs", INTS), like("rhs", 0)].infers(Booleans(0)) => " %0, %1 : T0D";
    FLOAT_COMPARE [value("lhs", FLOATS), like("rhs", 0)].infers(Booleans(0)) => " %0, %1 : T0D";
    BOOL_BINARY [value("lhs", BOOLS), like("rhs", 0)].infers(Same(0)) => " %0, %1 : T0D";
    FLOAT_TEST [value("operand", FLOATS)].infers(Booleans(0)) => " %0 : T0D";
    SELECT [value("condition", BOOLS), value("true_value", SCALARS_OR_POINTER), like("false_value", 1)].infers(Same(1)).checked(checks::select)
        => " %0, %1, %2D : T0, R";
    DOT [value("lhs", ANY_FLOAT_VECTOR), like("rhs", 0)].gives(ANY_FLOAT).infers(Scalar(0)) => " %0, %1D : T0 -> R";
    INT_DOT [value("lhs", INTS), like("rhs", 0), PACKED_FORMAT].gives(INT).checked(checks::integer_dot)
        => " %0, %1{, A0}D : T0 -> R", Mlir17 " %0, %1D : (T0, T1) -> R";
    INT_DOT_ACCUMULATE [value("lhs", INTS), like("rhs", 0), value("accumulator", INT), PACKED_FORMAT].infers(Same(2)).checked(checks::integer_dot)
        => " %0, %1, %2{, A0}D : T0 -> R", Mlir17 " %0, %1, %2D : (T0, T1, T2) -> R";
    DISTANCE [value("p0", FLOATS), like("p1", 0)].infers(Scalar(0)) => " %0, %1D : T0, T1 -> R";
    LENGTH [value("operand", FLOATS)].infers(Scalar(0)) => " %0D : T0 -> R";
    FREXP [value("operand", FLOATS)].gives(STRUCT).checked(checks::fraction_and_exponent) => "D %0 : T0 -> R";
    LDEXP [value("x", FLOATS), value("exp", INTS)].infers(Same(0)).checked(checks::same_lanes) => "D %0 : T0, %1 : T1 -> R";
    PACK2 [value("operand", F32_X2)].gives(INT32) => "D %0 : T0 -> R";
    PACK4 [value("operand", F32_X4)].gives(INT32) => "D %0 : T0 -> R";
    UNPACK2 [value("operand", INT32)].gives(F32_X2) => "D %0 : T0 -> R";
    UNPACK4 [value("operand", INT32)].gives(F32_X4) => "D %0 : T0 -> R";
    PRINTF [value("format", POINTER), many(value("arguments", ANY))].gives(INT)
        => " %0{ %1}D : T0{, T1} -> R", Mlir19 " %0, %1D : (T0, (T1)) -> R";
    ASSUME [value("condition", BOOL)] => " %0D";
}

// Conversions.
shapes! {
    BITCAST [value("operand", SCALARS_OR_POINTER)].gives(SCALARS_OR_POINTER).checked(checks::bitcast) => " %0D : T0 to R";
    FLOAT_TO_INT [value("operand", ANY_FLOAT_ELEMENTS)].gives(INT_ELEMENTS).checked(checks::same_lanes) => " %0D : T0 to R";
    INT_TO_FLOAT [value("operand", INT_ELEMENTS)].gives(ANY_FLOAT_ELEMENTS).checked(checks::same_lanes) => " %0D : T0 to R";
    FLOAT_RESIZE [value("operand", ANY_FLOAT_ELEMENTS)].gives(ANY_FLOAT_ELEMENTS).checked(checks::resize) => " %0D : T0 to R";
    INT_RESIZE [value("operand", INT_ELEMENTS)].gives(INT_ELEMENTS).checked(checks::resize) => " %0D : T0 to R";
    POINTER_TO_INT [POINTER_OPERAND].gives(UINT).checked(checks::physical_pointer) => " %0D : T0 to R";
    INT_TO_POINTER [value("operand", UINT)].gives(POINTER).checked(checks::physical_pointer) => " %0D : T0 to R";
    POINTER_CAST [POINTER_OPERAND].gives(POINTER).checked(checks::generic_cast) => " %0D : T0 to R";
    FROM_BF16 [value("operand", INTS16)].gives(F32S).checked(checks::same_lanes) => " %0D : T0 to R";
    TO_BF16 [value("operand", F32S)].gives(INTS16).checked(checks::same_lanes) => " %0D : T0 to R";
    TO_TF32 [value("operand", F32S)].infers(Same(0)) => " %0D : T0 to R";
}

// Composites and matrices.
shapes! {
    CONSTRUCT [many(value("constituents", ANY))].gives(COMPOSITE).checked(checks::construct) => " %0D : (T0) -> R";
    EXTRACT [value("composite", COMPOSITE), attr("indices", K::Words)].infers(Extracted(0)) => " %0A0 : T0";
    INSERT [ruled("object", ANY, Extracted(1)), value("composite", COMPOSITE), attr("indices", K::Words)].infers(Same(1))
        => " %0, %1A0 : T0 into T1";
    EXTRACT_DYNAMIC [value("vector", VECTOR), value("index", INT)].infers(Scalar(0)) => " %0[%1]D : T0, T1";
    INSERT_DYNAMIC [value("vector", VECTOR), ruled("component", SCALAR, Scalar(0)), value("index", INT)].infers(Same(0))
        => " %1, %0[%2]D : T0, T2";
    SHUFFLE [value("vector1", VECTOR), value("vector2", VECTOR), attr("components", K::Words)].gives(VECTOR).checked(checks::shuffle)
        => "D A0 %0, %1 : T0, T1 -> R", Mlir17 "D A0 %0 : T0, %1 : T1 -> R";
    VECTOR_TIMES_SCALAR [value("vector", SHORT_FLOAT_VECTOR), ruled("scalar", FLOAT, Scalar(0))].infers(Same(0)) => " %0, %1D : (T0, T1) -> R";
    MATRIX_TIMES_SCALAR [value("matrix", SCALABLE_MATRIX), ruled("scalar", FLOAT, Scalar(0))].infers(Same(0)) => " %0, %1D : T0, T1";
    MATRIX_TIMES_MATRIX [value("lhs", MATRIX), value("rhs", MATRIX)].gives(MATRIX).checked(checks::product) => " %0, %1D : T0, T1 -> R";
    MATRIX_TIMES_VECTOR [value("matrix", MATRIX), value("vector", FLOAT_VECTOR)].gives(FLOAT_VECTOR).checked(checks::product)
        => " %0, %1D : T0, T1 -> R";
    VECTOR_TIMES_MATRIX [value("vector", FLOAT_VECTOR), value("matrix", MATRIX)].gives(FLOAT_VECTOR).checked(checks::product)
        => " %0, %1D : T0, T1 -> R";
    TRANSPOSE [value("matrix", MATRIX)].gives(MATRIX).checked(checks::transpose) => " %0D : T0 -> R";
    COOPERATIVE_LENGTH [attr("cooperative_matrix_type", K::Type)].infers(Fixed(Type::I32)).checked(checks::cooperative_length) => "D : A0";
    COOPERATIVE_LOAD [POINTER_OPERAND, MATRIX_LAYOUT, value("stride", INT), MEMORY_OPERAND, ALIGNMENT].gives(COOPERATIVE).checked(checks::cooperative_access)
        => " %0, %1, A0{, A1}{, A2}D : T0, T1 -> R", Mlir20 " %0, %1, A0{, A1}D : T0, T1 -> R";
    COOPERATIVE_STORE [POINTER_OPERAND, value("object", COOPERATIVE), MATRIX_LAYOUT, value("stride", INT), MEMORY_OPERAND, ALIGNMENT].checked(checks::cooperative_access)
        => " %0, %1, %2, A0{, A1}{, A2}D : T0, T1, T2", Mlir20 " %0, %1, %2, A0{, A1}D : T0, T1, T2";
    COOPERATIVE_MUL_ADD [value("a", COOPERATIVE), value("b", COOPERATIVE), value("c", COOPERATIVE),
        optional(attr("matrix_operands", K::Enum(E::CooperativeMatrixOperands)))].infers(Same(2)).checked(checks::cooperative_product)
        => " %0, %1, %2{, A0}D : T0, T1 -> T2";
}

// Memory, atomics and barriers.
shapes! {
    VARIABLE [optional(value("initializer", ANY))].gives(POINTER).checked(checks::variable) => "{ init(%0)}D : R";
    LOAD [POINTER_OPERAND, MEMORY_ACCESS, ALIGNMENT].infers(Pointee(0)) => " C0 %0{ [Q0{, A1}]}D : R";
    STORE [POINTER_OPERAND, ruled("value", ANY, Pointee(0)), MEMORY_ACCESS, ALIGNMENT] => " C0 %0, %1{ [Q0{, A1}]} : T1D";
    COPY_MEMORY [value("target", POINTER), value("source", POINTER), MEMORY_ACCESS, ALIGNMENT,
        optional(attr("source_memory_access", K::Enum(E::MemoryAccess))), optional(attr("source_alignment", K::Alignment))].checked(checks::same_pointee)
        => " C0 %0, C1 %1{ [Q0{, A1}]}{, [Q2{, A3}]}{,} : P0D";
    ACCESS_CHAIN [POINTER_OPERAND, many(value("indices", INT))].infers(Indexed(1)) => " %0[%1]D : T0, T1 -> R", Mlir19 " %0[%1] : T0, T1";
    POINTER_CHAIN [POINTER_OPERAND, value("element", INT), many(value("indices", INT))].infers(Indexed(2))
        => " %0[%1{ %2}]D : T0, T1{, T2} -> R", Mlir19 " %0[%1{, %2}] : T0, T1{, T2}";
    ATOMIC_STEP [POINTER_OPERAND, MEMORY_SCOPE, SEMANTICS].gives(INT).infers(Pointee(0)).checked(checks::ordering)
        => " A0 A1 %0D : T0", Mlir17 " Q0 Q1 %0 : T0";
    ATOMIC_INT [POINTER_OPERAND, MEMORY_SCOPE, SEMANTICS, ruled("value", INT, Pointee(0))].infers(Pointee(0)).checked(checks::ordering)
        => " A0 A1 %0, %1D : T0", Mlir17 " Q0 Q1 %0, %1 : T0";
    ATOMIC_FLOAT [POINTER_OPERAND, MEMORY_SCOPE, SEMANTICS, ruled("value", FLOAT, Pointee(0))].infers(Pointee(0)).checked(checks::ordering)
        => " A0 A1 %0, %1D : T0", Mlir17 " Q0 Q1 %0, %1 : T0";
    ATOMIC_EXCHANGE [POINTER_OPERAND, MEMORY_SCOPE, SEMANTICS, ruled("value", NUMBER, Pointee(0))].infers(Pointee(0))
        => " A0 A1 %0, %1D : T0", Mlir17 " Q0 Q1 %0, %1 : T0";
    ATOMIC_COMPARE [POINTER_OPERAND, MEMORY_SCOPE, attr("equal_semantics", K::EnumId(E::MemorySemantics)),
        attr("unequal_semantics", K::EnumId(E::MemorySemantics)), ruled("value", INT, Pointee(0)), like("comparator", 1)].infers(Pointee(0))
        => " A0 A1 A2 %0, %1, %2D : T0", Mlir17 " Q0 Q1 Q2 %0, %1, %2 : T0";
    CONTROL_BARRIER [EXECUTION_SCOPE, MEMORY_SCOPE, MEMORY_SEMANTICS].checked(checks::ordering) => " A0, A1, A2D";
    SPLIT_BARRIER [EXECUTION_SCOPE, MEMORY_SCOPE, MEMORY_SEMANTICS] => " A0 A1 A2D";
    MEMORY_BARRIER [MEMORY_SCOPE, MEMORY_SEMANTICS].checked(checks::ordering) => " A0, A1D";
}

// Groups.
shapes! {
    GROUP_BROADCAST [EXECUTION_SCOPE, value("value", ANY), value("local_id", INTS)].infers(Same(0)).checked(checks::group) => " A0 %0, %1D : T0, T1";
    GROUP_INT [EXECUTION_SCOPE, GROUP_OPERATION, value("x", INTS)].infers(Same(0)).checked(checks::group) => " A0 A1 %0D : T0";
    GROUP_FLOAT [EXECUTION_SCOPE, GROUP_OPERATION, value("x", FLOATS)].infers(Same(0)).checked(checks::group) => " A0 A1 %0D : T0";
    ELECT [EXECUTION_SCOPE].infers(Fixed(Type::BOOL)).checked(checks::group) => " A0D : R";
    VOTE [EXECUTION_SCOPE, value("predicate", BOOL)].infers(Fixed(Type::BOOL)).checked(checks::subgroup) => " A0 %0D : R";
    VOTE_EQUAL [EXECUTION_SCOPE, value("value", SCALARS)].infers(Fixed(Type::BOOL)).checked(checks::subgroup) => " A0 %0D : T0, R";
    BALLOT [EXECUTION_SCOPE, value("predicate", BOOL)].gives(UINT_X4).checked(checks::group) => " A0 %0D : R";
    BALLOT_COUNT [EXECUTION_SCOPE, GROUP_OPERATION, value("value", UINT32_X4)].gives(UINT).checked(checks::subgroup) => " A0 A1 %0D : T0 -> R";
    BALLOT_FIND [EXECUTION_SCOPE, value("value", UINT_X4)].gives(UINT).checked(checks::group) => " A0 %0D : T0, R";
    SUBGROUP_BALLOT [value("predicate", BOOL)].gives(INT32_X4) => " %0D : R";
    LANE_BROADCAST [EXECUTION_SCOPE, value("value", ANY), value("id", INT)].infers(Same(0)).checked(checks::broadcast) => " A0 %0, %1D : T0, T1";
    LANE_SHUFFLE [EXECUTION_SCOPE, value("value", SCALARS), value("lane", UINT)].infers(Same(0)).checked(checks::group) => " A0 %0, %1D : T0, T1";
    QUAD_SWAP [EXECUTION_SCOPE, value("value", SCALARS), value("direction", UINT)].infers(Same(0)).checked(checks::quad_swap) => " A0 %0 %1D : T0, T1";
    ROTATE [EXECUTION_SCOPE, value("value", SCALARS), value("delta", UINT), optional(value("cluster_size", UINT))].infers(Same(0)).checked(checks::clustered)
        => " A0 %0, %1{, cluster_size(%2)}D : T0, T1{, T2} -> R";
    REDUCE_INT [EXECUTION_SCOPE, GROUP_OPERATION, value("value", INTS), CLUSTER_SIZE].infers(Same(0)).checked(checks::clustered)
        => " A0 A1 %0{ cluster_size(%1)}D : T0{, T1} -> R", Mlir19 " Q0 Q1 %0{ cluster_size(%1)} : T0";
    REDUCE_FLOAT [EXECUTION_SCOPE, GROUP_OPERATION, value("value", FLOATS), CLUSTER_SIZE].infers(Same(0)).checked(checks::clustered)
        => " A0 A1 %0{ cluster_size(%1)}D : T0{, T1} -> R", Mlir19 " Q0 Q1 %0{ cluster_size(%1)} : T0";
    REDUCE_BOOL [EXECUTION_SCOPE, GROUP_OPERATION, value("value", BOOLS), CLUSTER_SIZE].infers(Same(0)).checked(checks::clustered)
        => " A0 A1 %0{ cluster_size(%1)}D : T0{, T1} -> R", Mlir19 " Q0 Q1 %0{ cluster_size(%1)} : T0";
    BLOCK_READ [POINTER_OPERAND].gives(ANY).checked(checks::block_access) => " %0D : T0 -> R", Mlir19 "{ C0} %0 : R";
    BLOCK_WRITE [POINTER_OPERAND, value("value", ANY)].checked(checks::block_access) => "{ C0} %0, %1 : T1";
}

// Images, and the geometry and mesh stages.
shapes! {
    IMAGE_OF [SAMPLED].infers(Image(0)) => " %0D : T0", Mlir20 "D %0 : T0";
    IMAGE_SIZE [value("image", IMAGE)].gives(INTS).checked(checks::image_size) => " %0D : T0 -> R", Mlir20 "D %0 : T0 -> R";
    IMAGE_FETCH [value("image", IMAGE), value("coordinate", INTS), IMAGE_MASK, IMAGE_ARGUMENTS].gives(NUMBER_X4).checked(checks::image_access)
        => " %0, %1{ [Q0]}{, %2}D : T0, T1{, T2} -> R";
    IMAGE_READ [value("image", IMAGE), value("coordinate", NUMBERS), IMAGE_MASK, IMAGE_ARGUMENTS].gives(NUMBERS).checked(checks::image_access)
        => " %0, %1{ [Q0]}{, %2}D : T0, T1{, T2} -> R";
    IMAGE_WRITE [value("image", IMAGE), value("coordinate", NUMBERS), value("texel", NUMBERS), IMAGE_MASK, IMAGE_ARGUMENTS].checked(checks::image_access)
        => " %0, %1, %2{ [Q0]}{, %3}D : T0, T1, T2{, T3}";
    SAMPLE_IMPLICIT [SAMPLED, value("coordinate", FLOATS), IMAGE_MASK, IMAGE_ARGUMENTS].gives(NUMBER_X4).checked(checks::image_access)
        => " %0, %1{ [Q0]}{, %2}D : T0, T1{, T2} -> R";
    SAMPLE_EXPLICIT [SAMPLED, value("coordinate", NUMBERS), attr("image_operands", K::Enum(E::ImageOperands)), IMAGE_ARGUMENTS]
        .gives(NUMBER_X4).checked(checks::image_access)
        => " %0, %1 [Q0]{, %2}D : T0, T1{, T2} -> R";
    SAMPLE_DEPTH [SAMPLED, value("coordinate", NUMBERS), value("dref", F32), IMAGE_MASK, IMAGE_ARGUMENTS].gives(NUMBER).checked(checks::image_access)
        => " %0, %1, %2{ [Q0]}{, %3}D : T0, T1, T2{, T3} -> R";
    GATHER_DEPTH [SAMPLED, value("coordinate", FLOATS), value("dref", F32), IMAGE_MASK, IMAGE_ARGUMENTS].gives(NUMBER_X4).checked(checks::image_access)
        => " %0, %1, %2{ [Q0]}{, %3}D : T0, T1, T2{, T3} -> R", Mlir20 " %0 : T0, %1 : T1, %2 : T2{ [Q0]}{(%3 : T3)}D -> R";
    NULLARY [] => "D";
    MESH_OUTPUTS [value("vertex_count", UINT32), value("primitive_count", UINT32)] => " %0, %1D : T0, T1";
    MESH_TASKS [value("x", UINT32), value("y", UINT32), value("z", UINT32), optional(value("payload", POINTER))].terminator().checked(checks::payload)
        => " %0, %1, %2{, %3}D : T0, T1, T2{, T3}";
}

// Control flow.
shapes! {
    EXIT [].terminator() => "D";
    EXIT_WITH_VALUE [value("value", ANY)].terminator() => " %0D : T0";
    BRANCH [].terminator();
    CONDITIONAL [value("condition", BOOL), optional(attr("branch_weights", K::Words))].terminator().checked(checks::weights);
    SWITCH [value("selector", INT), optional(attr("literals", K::Other))].terminator().checked(checks::cases);
    SELECTION [optional(attr("selection_control", K::Enum(E::SelectionControl)))].with_results(Arity::Many);
    LOOP [optional(attr("loop_control", K::Enum(E::LoopControl)))].with_results(Arity::Many).checked(checks::loop_control);
    MERGE [many(value("operands", ANY))].terminator() => "D{ %0 : T0}";
    YIELD [value("operand", ANY)].terminator() => "D %0 : T0";
    CALL [attr("callee", K::Symbol), many(value("arguments", ANY)), ARGUMENT_ATTRIBUTES, RESULT_ATTRIBUTES].with_results(Arity::Optional)
        => " A0(%0)D : (T0) -> R";
}

// Constants, symbols and the module's structure.
shapes! {
    CONSTANT [attr("value", K::Other)].infers(FirstAttribute).checked(checks::constant);
    REPLICATE [attr("value", K::Other)].gives(COMPOSITE).checked(checks::replicate) => " [A0] : RD";
    UNDEF [].gives(ANY) => "D : R";
    SPEC_OPERATION [].gives(ANY).checked(checks::spec_operation);
    ADDRESS_OF [attr("variable", K::Symbol)].gives(POINTER) => " A0D : R";
    REFERENCE_OF [attr("spec_const", K::Symbol)].gives(ANY) => " A0D : R";
    MODULE [].global();
    FUNC [SYMBOL_NAME, FUNCTION_TYPE, optional(attr("function_control", K::Enum(E::FunctionControl))), ARGUMENT_ATTRIBUTES, RESULT_ATTRIBUTES].global();
    GLOBAL_VARIABLE [TYPE, SYMBOL_NAME, optional(attr("initializer", K::Symbol)), optional(attr("descriptor_set", K::Decoration)),
        optional(attr("binding", K::Decoration)), optional(attr("built_in", K::Decoration))].global().checked(checks::global_variable)
        => " A1{ initializer(A2)}{ bind(A3, A4)}{ built_in(A5)}D : A0";
    SPEC_CONSTANT [SYMBOL_NAME, attr("default_value", K::Other), optional(attr("spec_id", K::Decoration))].global().checked(checks::spec_constant)
        => " A0{ spec_id(A2)} = A1";
    SPEC_COMPOSITE [TYPE, SYMBOL_NAME, attr("constituents", K::Symbols)].global() => " A1 (L2) : A0";
    SPEC_REPLICATE [TYPE, SYMBOL_NAME, attr("constituent", K::Symbol)].global() => " A1 (A2) : A0";
    ENTRY_POINT [attr("execution_model", K::Enum(E::ExecutionModel)), attr("fn", K::Symbol), attr("interface", K::Symbols)].global()
        => " Q0 A1{, L2}";
    EXECUTION_MODE [attr("fn", K::Symbol), attr("execution_mode", K::Enum(E::ExecutionMode)), attr("values", K::Words)].global()
        => " A0 Q1{, L2}";
    GRAPH [SYMBOL_NAME, FUNCTION_TYPE, optional(attr("entry_point", K::Other)), ARGUMENT_ATTRIBUTES, RESULT_ATTRIBUTES].global();
    GRAPH_CONSTANT [attr("graph_constant_id", K::Word)].gives(TENSOR) => "D : R";
    GRAPH_ENTRY_POINT [attr("fn", K::Symbol), attr("interface", K::Symbols)].global() => " A0{, L1}";
    GRAPH_OUTPUTS [many(value("values", TENSOR))].terminator() => " %0D : T0";
}

// The extension.
shapes! {
    INSTRUCTION [many(value("operands", ANY)), optional(attr("arguments", K::Other)), optional(SYMBOL_NAME), optional(TYPE)].with_results(Arity::Optional);
    KEEP_TYPE [TYPE].global() => "D : A0";
}
