//! Vertex and fragment programs. A device may run one vertex twice, and a helper's stores are lost,
//! so these only read their buffers. The path hash and all else that they compute go to outputs.

use std::ops::Range;

use rspirv::spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass,
};

use super::kinds::Kind;
use super::{Builder, Precision};
use crate::feature::{FeatureSet, Shape};
use crate::ir::{Drawing, Exit, Id, Scalar, Sign};
use crate::weights;

const HASH_LOCATION: u32 = 0;
/// The outputs for values that stay out of the hash, of four words each.
const WORD_LOCATIONS: Range<u32> = 1..5;
/// Eight locations is what devices commonly give a fragment shader.
const OTHER_OUTPUTS: Range<u32> = 5..8;
const WORD_INPUT: u32 = 0;
const OTHER_INPUTS: Range<u32> = 1..5;
const SINGLE: Scalar = Scalar::Float(32);

#[derive(Default)]
pub(super) struct Ports {
    /// Each variable by its class and location.
    located: Vec<((StorageClass, u32), Id)>,
    words_written: u32,
    has_depth: bool,
    /// Anywhere so far, since a later entry point may call that function too.
    has_discarded: bool,
}

pub(super) fn is_possible(kind: Kind, features: &FeatureSet) -> bool {
    use Decoration::{Flat, Location, NonWritable};
    let ops = [
        Op::TypeVector,
        Op::TypeFloat,
        Op::CompositeConstruct,
        Op::CompositeExtract,
    ];
    let for_stage = match kind {
        Kind::Vertex => {
            features.allows(ExecutionModel::Vertex)
                && features.allows(Decoration::BuiltIn)
                && features.allows(BuiltIn::Position)
        }
        _ => {
            features.allows(ExecutionModel::Fragment)
                && features.allows(ExecutionMode::OriginUpperLeft)
        }
    };
    for_stage
        && features.allows(Shape::GraphicsProgram)
        && ops.into_iter().all(|it| features.allows(it))
        && [Flat, Location, NonWritable]
            .into_iter()
            .all(|it| features.allows(it))
        && [StorageClass::Input, StorageClass::Output]
            .into_iter()
            .all(|it| features.allows(it))
}

impl Builder<'_, '_> {
    pub(super) fn declare_drawing(&mut self) {
        self.tree.drawing = match self.kind {
            Kind::Vertex => Some(Drawing {
                model: ExecutionModel::Vertex,
                modes: Vec::new(),
            }),
            Kind::Fragment => {
                let has_depth = self.has_built_in(BuiltIn::FragDepth)
                    && self.wants(ExecutionMode::DepthReplacing, weights::DEPTH_OUTPUT);
                self.declared.ports.has_depth = has_depth;
                let mut modes = vec![ExecutionMode::OriginUpperLeft];
                modes.extend(has_depth.then_some(ExecutionMode::DepthReplacing));
                Some(Drawing {
                    model: ExecutionModel::Fragment,
                    modes,
                })
            }
            _ => None,
        };
    }

    /// Finds the hash. An entry point first writes it, and each output that every path must write.
    pub(super) fn stage_prologue(&mut self) {
        let word = self.word_type();
        let hash = self.port(StorageClass::Output, HASH_LOCATION, |_| word);
        self.body.hash_pointer = hash;
        if self.body.call_depth == 0 {
            let first = self.input();
            self.store(hash, first);
            self.read(hash, Precision::NO_FLOAT);
            self.write_built_in();
        }
    }

    /// May load a word of the stage's inputs, and put it in scope.
    pub(super) fn stage_word(&mut self) -> Option<Id> {
        (self.kind.is_drawn() && self.choices.percent(weights::WORD_FROM_STAGE)).then_some(())?;
        let component = self.choices.between(0, 3);
        let pointer = self.word_of_port(StorageClass::Input, WORD_INPUT, component);
        let value = self.load(pointer);
        Some(self.keep(value, Precision::NO_FLOAT))
    }

    /// Stores a word in the next component of the outputs for that.
    pub(super) fn stage_output(&mut self, word: Id) {
        let cell = self.declared.ports.words_written % (4 * WORD_LOCATIONS.len() as u32);
        self.declared.ports.words_written += 1;
        let pointer = self.word_of_port(
            StorageClass::Output,
            WORD_LOCATIONS.start + cell / 4,
            cell % 4,
        );
        self.store(pointer, word);
    }

    /// May end the current block, and the fragment with it. That hides all else, so it is rare and late.
    pub(super) fn discard(&mut self) -> Option<()> {
        let is_fit = self.kind == Kind::Fragment && self.may_return() && self.return_skips_little();
        (is_fit && self.choices.percent(weights::DISCARD)).then_some(())?;
        let op = self.any_op(&[
            Op::Kill,
            Op::Kill,
            Op::TerminateInvocation,
            Op::DemoteToHelperInvocation,
        ])?;
        match op {
            Op::TerminateInvocation => self.extend("SPV_KHR_terminate_invocation", 6)?,
            Op::DemoteToHelperInvocation => {
                self.need(Capability::DemoteToHelperInvocation)?;
                self.extend("SPV_EXT_demote_to_helper_invocation", 6)?;
                self.declare(Capability::DemoteToHelperInvocation);
            }
            _ => {}
        }
        self.declared.ports.has_discarded = true;
        if op == Op::DemoteToHelperInvocation {
            self.effect(op, &[], &[]);
            self.emit_return();
        } else {
            self.terminate(Exit::Discard(op));
        }
        Some(())
    }

    fn word_of_port(&mut self, class: StorageClass, location: u32, component: u32) -> Id {
        let variable = self.port(class, location, |b| b.lanes_type(Scalar::WORD, 4));
        let (word, index) = (self.word_type(), self.word(component));
        let pointer = self.pointer_type(class, word);
        self.emit(Op::AccessChain, pointer, &[variable, index])
    }

    /// The variable at a location. `ty` gives it a type, if it is new.
    fn port(&mut self, class: StorageClass, location: u32, ty: impl FnOnce(&mut Self) -> Id) -> Id {
        let known = self
            .declared
            .ports
            .located
            .iter()
            .find(|it| it.0 == (class, location));
        if let Some(&(_, variable)) = known {
            return variable;
        }
        let ty = ty(self);
        let variable = self.global(class, ty, None);
        self.declared
            .ports
            .located
            .push(((class, location), variable));
        self.decorate(variable, Decoration::Location, Some(location));
        let spare = 4 - self.lanes(ty);
        if spare > 0 && self.wants(Decoration::Component, weights::PORT_COMPONENT) {
            let first = self.choices.between(1, spare);
            self.decorate(variable, Decoration::Component, Some(first));
        }
        if (self.kind == Kind::Vertex) == (class == StorageClass::Output) {
            self.interpolate(variable, ty);
        }
        variable
    }

    fn interpolate(&mut self, variable: Id, ty: Id) {
        use Decoration::{Centroid, Flat, NoPerspective};
        let way = match self.tree.scalar(ty) {
            SINGLE => {
                self.choices
                    .pick(&[None, None, Some(Flat), Some(NoPerspective), Some(Centroid)])
            }
            _ => Some(Flat),
        };
        if let Some(way) = way.filter(|&way| self.has(way)) {
            self.decorate(variable, way, None);
        }
    }

    fn any_port(&mut self, class: StorageClass, locations: Range<u32>) -> Id {
        let location = self.choices.between(locations.start, locations.end - 1);
        self.port(class, location, |b| {
            let scalar =
                b.choices
                    .pick(&[SINGLE, SINGLE, Scalar::WORD, Scalar::Int(32, Sign::Signed)]);
            let lanes = b.choices.between(1, 4);
            b.lanes_type(if b.has_scalar(scalar) { scalar } else { SINGLE }, lanes)
        })
    }

    fn has_built_in(&self, built_in: BuiltIn) -> bool {
        self.has(Decoration::BuiltIn) && self.has(built_in)
    }

    fn stage_built_in(
        &mut self,
        class: StorageClass,
        built_in: BuiltIn,
        scalar: Scalar,
        lanes: u32,
    ) -> Id {
        let known = self.memory.built_ins.iter().find(|it| it.0 == built_in);
        known.map(|it| it.1).unwrap_or_else(|| {
            let ty = self.lanes_type(scalar, lanes);
            let variable = self.global(class, ty, None);
            self.decorate(variable, Decoration::BuiltIn, Some(built_in as u32));
            self.memory.built_ins.push((built_in, variable));
            variable
        })
    }

    /// Writes a vertex's position, or a fragment's depth if the program has one.
    fn write_built_in(&mut self) -> Option<()> {
        if self.kind == Kind::Vertex {
            let position = self.stage_built_in(StorageClass::Output, BuiltIn::Position, SINGLE, 4);
            let value = self.value(self.tree.pointee(position).1, Precision::LOOSE);
            self.store(position, value);
            return Some(());
        }
        self.declared.ports.has_depth.then_some(())?;
        let depth = self.stage_built_in(StorageClass::Output, BuiltIn::FragDepth, SINGLE, 1);
        let ty = self.tree.pointee(depth).1;
        // At most seven eighths, since an attachment holds no depth over one.
        let mut value = self.float_splat(ty, 0.125);
        if let Some(eighths) = self.need(Op::FMul).and_then(|()| self.small_float(ty, 0)) {
            value = self.emit(Op::FMul, ty, &[eighths, value]);
        }
        self.store(depth, value);
        Some(())
    }
}

pub(super) fn any_move(b: &mut Builder) -> Option<()> {
    match b.choices.below(10) {
        0..=2 => read_input(b),
        3..=5 => write_output(b),
        6 => b.write_built_in(),
        7 => read_built_in(b),
        _ => derivative(b).or_else(|| read_built_in(b)),
    }
}

fn read_input(b: &mut Builder) -> Option<()> {
    let variable = b.any_port(StorageClass::Input, OTHER_INPUTS);
    let pointer = b.chain(variable, &[], |_| false);
    let is_float = b.holds_floats(b.tree.pointee(pointer).1);
    b.read(
        pointer,
        if is_float {
            Precision::LOOSE
        } else {
            Precision::NO_FLOAT
        },
    );
    Some(())
}

fn write_output(b: &mut Builder) -> Option<()> {
    let variable = b.any_port(StorageClass::Output, OTHER_OUTPUTS);
    let pointer = b.chain(variable, &[], |_| false);
    let value = b.value(b.tree.pointee(pointer).1, Precision::LOOSE);
    b.store(pointer, value);
    Some(())
}

fn read_built_in(b: &mut Builder) -> Option<()> {
    let (built_in, scalar) = b.choices.pick(match b.kind {
        Kind::Vertex => &[
            (BuiltIn::VertexIndex, Scalar::WORD),
            (BuiltIn::InstanceIndex, Scalar::WORD),
        ],
        _ => &[
            (BuiltIn::FrontFacing, Scalar::Bool),
            (BuiltIn::FragCoord, SINGLE),
        ],
    });
    b.has_built_in(built_in).then_some(())?;
    if built_in != BuiltIn::FragCoord {
        let variable = b.stage_built_in(StorageClass::Input, built_in, scalar, 1);
        b.compute(
            Op::Load,
            b.tree.pointee(variable).1,
            &[variable],
            Precision::NO_FLOAT,
        );
        return Some(());
    }
    // Only x and y, which are a pixel's centre, are the same on every device.
    let variable = b.stage_built_in(StorageClass::Input, built_in, scalar, 4);
    let (whole, float, axis) = (
        b.load(variable),
        b.scalar_type(SINGLE),
        b.choices.between(0, 1),
    );
    let coordinate = b.emit_with(Op::CompositeExtract, float, &[whole], &[axis]);
    if b.wants(Op::ConvertFToU, weights::PIXEL_NUMBER) {
        let word = b.word_type();
        b.compute(Op::ConvertFToU, word, &[coordinate], Precision::NO_FLOAT);
    } else {
        b.publish(coordinate, Precision::LOOSE);
    }
    Some(())
}

/// Defined only where all four fragments of a quad are still running together.
fn derivative(b: &mut Builder) -> Option<()> {
    use Op::*;
    (b.kind == Kind::Fragment && b.is_in_uniform_flow() && !b.declared.ports.has_discarded)
        .then_some(())?;
    let op = b.any_op(&[
        DPdx,
        DPdy,
        Fwidth,
        DPdxFine,
        DPdyFine,
        FwidthFine,
        DPdxCoarse,
        DPdyCoarse,
        FwidthCoarse,
    ])?;
    if !matches!(op, DPdx | DPdy | Fwidth) {
        b.need(self::Capability::DerivativeControl)?;
        b.declare(self::Capability::DerivativeControl);
    }
    let ty = b.scalar_or_vector(SINGLE);
    let operand = b.value(ty, Precision::LOOSE);
    b.compute(op, ty, &[operand], Precision::LOOSE);
    Some(())
}
