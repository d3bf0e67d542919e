//! The code that lets one stage be drawn alone, on exact inputs and with every output in sight.

use std::fmt::Write;

use rspirv::spirv::{BuiltIn, Decoration, ExecutionModel, Op, StorageClass};
use rustc_hash::FxHashSet;

use super::ports::{Kind, Leaf, Leaves, Locations, built_in};
use crate::assembly::assemble;
use crate::execution::Port;
use crate::execution::surface::EntryPoint;
use crate::validator::Version;
use crate::words::{self, HEADER_WORDS};

const BOUND_WORD: usize = 3;

fn put(to: &mut Vec<u32>, op: Op, operands: &[u32]) {
    to.push((operands.len() as u32 + 1) << 16 | op as u32);
    to.extend(operands);
}

/// Where a valid module's annotations end, and its types begin.
fn first_type(words: &[u32]) -> usize {
    let is_declaration = |op: Op| op.is_type() || matches!(op, Op::Line | Op::NoLine);
    let found = words::instructions(words).find(|it| it.op().is_some_and(is_declaration));
    found.map_or(words.len(), |it| it.offset)
}

/// A fragment shader whose inputs are all `Flat`. Interpolating a constant need not give that constant.
pub(super) fn flattened(words: &[u32], inputs: &Leaves) -> Vec<u32> {
    use Decoration::{Centroid, Flat, NoPerspective, Sample};
    let located = inputs
        .iter()
        .filter(|(slot, _)| matches!(slot.port, Port::Location(_)));
    let mut targets = Vec::from_iter(located.map(|(_, leaf)| (leaf.variable, leaf.whole)));
    targets.dedup();
    let ids: FxHashSet<u32> = targets
        .iter()
        .flat_map(|&(id, whole)| [id, whole])
        .collect();
    let (mut result, types) = (words[..HEADER_WORDS].to_vec(), first_type(words));
    for instruction in words::instructions(words) {
        for &(variable, _) in targets.iter().filter(|_| instruction.offset == types) {
            put(&mut result, Op::Decorate, &[variable, Flat as u32]);
        }
        match (instruction.op(), instruction.operands) {
            (Some(Op::Decorate), &[id, decoration])
            | (Some(Op::MemberDecorate), &[id, _, decoration])
                if ids.contains(&id)
                    && [Flat, NoPerspective, Centroid, Sample]
                        .map(|it| it as u32)
                        .contains(&decoration) => {}
            _ => result.extend(&words[instruction.offset..][..=instruction.operands.len()]),
        }
    }
    result
}

/// A vertex shader that passes on attribute 0 as its position, and each next one at the next of `locations`.
pub(super) fn passing_on(locations: &Locations) -> Vec<u32> {
    let position = ("BuiltIn Position".to_owned(), (Kind::Float, 4));
    let located = locations
        .iter()
        .map(|(location, &holds)| (format!("Location {location}"), holds));
    let [mut names, mut annotations, mut variables, mut body] = [const { String::new() }; 4];
    for (n, (place, (kind, count))) in [position].into_iter().chain(located).enumerate() {
        let ty = format!("%{}{count}", ["f", "i", "u"][kind as usize]);
        _ = write!(names, " %in{n} %out{n}");
        _ = writeln!(
            annotations,
            "OpDecorate %in{n} Location {n}\nOpDecorate %out{n} {place}"
        );
        for (name, class) in [("in", "Input"), ("out", "Output")] {
            _ = writeln!(variables, "%p{name}{n} = OpTypePointer {class} {ty}");
            _ = writeln!(variables, "%{name}{n} = OpVariable %p{name}{n} {class}");
        }
        _ = writeln!(body, "%v{n} = OpLoad {ty} %in{n}\nOpStore %out{n} %v{n}");
    }
    let vectors = ["f", "i", "u"].map(|it| {
        [2, 3, 4]
            .map(|count| format!("%{it}{count} = OpTypeVector %{it}1 {count}\n"))
            .concat()
    });
    let text = format!(
        "; Version: 1.0
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint Vertex %main \"main\"{names}
        {annotations}
        %void = OpTypeVoid
        %function = OpTypeFunction %void
        %f1 = OpTypeFloat 32
        %i1 = OpTypeInt 32 1
        %u1 = OpTypeInt 32 0
        {}{variables}
        %main = OpFunction %void None %function
        %start = OpLabel
        {body}
        OpReturn
        OpFunctionEnd",
        vectors.concat()
    );
    assemble(&text).expect("every id in it is declared")
}

/// What is added to a vertex shader.
struct Additions {
    bound: u32,
    interface: Vec<u32>,
    annotations: Vec<u32>,
    declarations: Vec<u32>,
    body: Vec<u32>,
}

/// A vertex shader whose entry point calls the old one, and then copies each scalar of `outputs` to
/// a word of a buffer. No later stage would see a position, or any output of a vertex that is clipped.
pub(super) fn capturing(
    words: &[u32],
    entry: &EntryPoint,
    outputs: &Leaves,
    binding: u32,
) -> Vec<u32> {
    let mut added = Additions {
        bound: words[BOUND_WORD],
        interface: Vec::new(),
        annotations: Vec::new(),
        declarations: Vec::new(),
        body: Vec::new(),
    };
    let all = || words::instructions(words).filter_map(|it| Some((it.op()?, it.operands)));
    let old = all().find(|&(op, operands)| op == Op::Function && operands[1] == entry.function);
    let (void, signature) = old.map_or((0, 0), |(_, operands)| (operands[0], operands[3]));
    let float = all().find(|&(op, operands)| op == Op::TypeFloat && operands[1..] == [32]);

    let [function, label, call] = [(); 3].map(|()| added.fresh());
    put(
        &mut added.body,
        Op::Function,
        &[void, function, 0, signature],
    );
    put(&mut added.body, Op::Label, &[label]);
    put(
        &mut added.body,
        Op::FunctionCall,
        &[void, call, entry.function],
    );
    added.capture(
        outputs,
        binding,
        Version::of(words).unwrap_or(Version::NEWEST),
    );
    added.set_point_size(outputs, float.map(|(_, operands)| operands[0]));
    put(&mut added.body, Op::Return, &[]);
    put(&mut added.body, Op::FunctionEnd, &[]);
    added.merged_with(words, entry, function)
}

impl Additions {
    fn fresh(&mut self) -> u32 {
        self.bound += 1;
        self.bound - 1
    }

    fn compute(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let id = self.fresh();
        put(&mut self.body, op, &[&[ty, id], operands].concat());
        id
    }

    fn variable(&mut self, class: StorageClass, ty: u32) -> u32 {
        let (pointer, variable) = (self.fresh(), self.fresh());
        put(
            &mut self.declarations,
            Op::TypePointer,
            &[pointer, class as u32, ty],
        );
        put(
            &mut self.declarations,
            Op::Variable,
            &[pointer, variable, class as u32],
        );
        variable
    }

    fn decorate(&mut self, id: u32, decoration: Decoration, literals: &[u32]) {
        put(
            &mut self.annotations,
            Op::Decorate,
            &[&[id, decoration as u32], literals].concat(),
        );
    }

    fn capture(&mut self, outputs: &Leaves, binding: u32, version: Version) {
        if outputs.is_empty() {
            return;
        }
        let block = self.fresh();
        let (mut members, mut values) = (vec![block], Vec::new());
        for (index, (_, leaf)) in (0..).zip(outputs) {
            let mut value = self.compute(Op::Load, leaf.whole, &[leaf.variable]);
            if !leaf.path.is_empty() {
                value = self.compute(
                    Op::CompositeExtract,
                    leaf.ty,
                    &[&[value], &leaf.path[..]].concat(),
                );
            }
            members.push(leaf.ty);
            values.push(value);
            put(
                &mut self.annotations,
                Op::MemberDecorate,
                &[block, index, Decoration::Offset as u32, 4 * index],
            );
        }
        put(&mut self.declarations, Op::TypeStruct, &members);
        let (class, decoration) = if version < Version::new(1, 3) {
            (StorageClass::Uniform, Decoration::BufferBlock)
        } else {
            (StorageClass::StorageBuffer, Decoration::Block)
        };
        let buffer = self.variable(class, block);
        self.decorate(block, decoration, &[]);
        self.decorate(buffer, Decoration::DescriptorSet, &[0]);
        self.decorate(buffer, Decoration::Binding, &[binding]);
        self.interface
            .extend((version >= Version::new(1, 4)).then_some(buffer));
        let whole = self.compute(Op::CompositeConstruct, block, &values);
        put(&mut self.body, Op::Store, &[buffer, whole]);
    }

    /// Vulkan draws no point without it.
    fn set_point_size(&mut self, outputs: &Leaves, float: Option<u32>) {
        let float = float.unwrap_or_else(|| {
            let float = self.fresh();
            put(&mut self.declarations, Op::TypeFloat, &[float, 32]);
            float
        });
        let one = self.fresh();
        put(
            &mut self.declarations,
            Op::Constant,
            &[float, one, 1f32.to_bits()],
        );
        let size = outputs
            .iter()
            .find(|(slot, _)| slot.port == built_in(BuiltIn::PointSize));
        let operands = match size {
            Some((_, Leaf { variable, path, .. })) if path.is_empty() => [*variable, one],
            Some((
                _,
                Leaf {
                    variable,
                    path,
                    whole,
                    ..
                },
            )) => {
                let old = self.compute(Op::Load, *whole, &[*variable]);
                [
                    *variable,
                    self.compute(
                        Op::CompositeInsert,
                        *whole,
                        &[&[one, old], &path[..]].concat(),
                    ),
                ]
            }
            None => {
                let variable = self.variable(StorageClass::Output, float);
                self.decorate(variable, Decoration::BuiltIn, &[BuiltIn::PointSize as u32]);
                self.interface.push(variable);
                [variable, one]
            }
        };
        put(&mut self.body, Op::Store, &operands);
    }

    /// `function` takes the place of `entry`. No entry point may be called, so the others go.
    fn merged_with(mut self, words: &[u32], entry: &EntryPoint, function: u32) -> Vec<u32> {
        let (mut result, types) = (words[..HEADER_WORDS].to_vec(), first_type(words));
        result[BOUND_WORD] = self.bound;
        for instruction in words::instructions(words) {
            if instruction.offset == types {
                result.append(&mut self.annotations);
            }
            let unchanged = &words[instruction.offset..][..=instruction.operands.len()];
            match (instruction.op(), instruction.operands) {
                (Some(Op::EntryPoint), &[model, _, ref rest @ ..]) => {
                    if model == ExecutionModel::Vertex as u32 && words::string(rest) == entry.name {
                        put(
                            &mut result,
                            Op::EntryPoint,
                            &[&[model, function], rest, &self.interface].concat(),
                        );
                    }
                }
                (Some(op @ (Op::ExecutionMode | Op::ExecutionModeId)), &[of, ref rest @ ..]) => {
                    if of == entry.function {
                        put(&mut result, op, &[&[function], rest].concat());
                    }
                }
                (Some(Op::Function), _) => {
                    result.append(&mut self.declarations);
                    result.extend(unchanged);
                }
                _ => result.extend(unchanged),
            }
        }
        result.append(&mut self.body);
        result
    }
}
