//! The code around an entry point: buffers in, a loop over invocations, buffers out.

use std::collections::{BTreeMap, BTreeSet};

use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode};
use rustc_hash::FxHashSet;

use super::code::word;
use super::program::Program;
use super::types::{BOOL, I32, I64, Operand, Type, list};
use super::{Dispatch, Result, Unsupported};

const MAX_INVOCATIONS: u32 = 1 << 24;
const PROVIDED: [BuiltIn; 5] = [
    BuiltIn::LocalInvocationIndex,
    BuiltIn::LocalInvocationId,
    BuiltIn::WorkgroupId,
    BuiltIn::GlobalInvocationId,
    BuiltIn::NumWorkgroups,
];

pub(super) fn is_provided(built_in: Option<u32>) -> bool {
    PROVIDED
        .iter()
        .any(|&provided| Some(provided as u32) == built_in)
}

fn volume(sizes: impl IntoIterator<Item = u32>) -> Result<u32> {
    let product = sizes.into_iter().try_fold(1, u32::checked_mul);
    product
        .filter(|&count| count <= MAX_INVOCATIONS)
        .ok_or(Unsupported::TooLarge)
}

impl Program<'_> {
    /// The global and the contents of each buffer, and last of the push constants.
    fn contents<'d>(&self, dispatch: &Dispatch<'d>) -> Vec<(String, &'d [u32])> {
        let buffers = dispatch.buffers.iter();
        buffers
            .map(|&(set, binding, words)| (self.buffer_name(Some((set, binding))), words))
            .chain([(self.buffer_name(None), dispatch.push_constants)])
            .collect()
    }

    pub fn declare_buffers(&mut self, dispatches: &[Dispatch]) {
        let mut longest = BTreeMap::new();
        for (name, words) in dispatches
            .iter()
            .flat_map(|dispatch| self.contents(dispatch))
        {
            let length = longest.entry(name).or_insert(0);
            *length = words.len().max(*length);
        }
        for (name, length) in longest {
            self.output += &format!("{name} = internal global [{length} x i32] zeroinitializer\n");
            self.output += &format!("{name}.bytes = internal global i64 0\n");
            self.buffers.insert(name);
        }
    }

    /// Defines `PREFIX.run`, and all that it calls.
    pub fn run(&mut self, dispatches: &[Dispatch]) -> Result<()> {
        let mut entries = BTreeSet::new();
        for (index, dispatch) in dispatches.iter().enumerate() {
            let entry = self.entry_points.get(dispatch.entry_point.as_bytes());
            let entry = *entry.ok_or(Unsupported::InterfaceMismatch)?;
            let count = volume(
                self.local_size(entry)?
                    .into_iter()
                    .chain(dispatch.workgroups),
            )?;
            let contents = self.contents(dispatch);
            for (position, (name, words)) in contents.iter().enumerate() {
                self.fill(name, &format!("{name}.data{index}.{position}"), words);
            }
            if count > 0 {
                let arguments = list([count].into_iter().chain(dispatch.workgroups).map(word));
                self.code.line(format_args!(
                    "call void {}.entry{entry}({arguments})",
                    self.prefix
                ));
                entries.insert(entry);
            }
            for (name, words) in &contents[..dispatch.buffers.len()] {
                let bytes = size_of_val(*words);
                self.code.value(
                    &I64,
                    format_args!("call i64 @write(i32 1, ptr {name}, i64 {bytes})"),
                );
            }
        }
        self.code.line("ret void");
        let body = self.code.text.take();
        self.output += &format!("define internal void {}.run() {{\n{body}}}\n", self.prefix);
        entries
            .into_iter()
            .try_for_each(|entry| self.invocations(entry))?;
        let mut lowered = FxHashSet::default();
        while let Some(function) = self.called.pop() {
            if lowered.insert(function) {
                self.function(function)?;
            }
        }
        Ok(())
    }

    fn fill(&mut self, buffer: &str, data: &str, words: &[u32]) {
        let (length, items) = (words.len(), list(words.iter().map(|&value| word(value))));
        self.output += &format!("{data} = private constant [{length} x i32] [{items}]\n");
        let bytes = Operand::bits(&I64, size_of_val(words) as u64);
        let [to, from] = [buffer, data].map(|name| Operand::new(Type::Pointer, name));
        self.code
            .call("memcpy", &[], &[&to, &from, &bytes, &Operand::zero(&BOOL)]);
        self.code.line(format_args!("store {bytes}, {to}.bytes"));
    }

    fn local_size(&self, entry: u32) -> Result<[u32; 3]> {
        let is_size = |id| {
            self.decorations.of(id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32)
        };
        let mode = |mode: ExecutionMode| {
            let mut modes = self.modes.iter();
            modes.find_map(|it| it.operands.strip_prefix(&[entry, mode as u32]))
        };
        let constant = self.computed.iter().find(|it| is_size(it.id));
        let sizes: Vec<u32> = match constant
            .map(|it| it.operands)
            .or(mode(ExecutionMode::LocalSizeId))
        {
            Some(ids) => {
                let sizes = ids.iter().map(|id| Some(*self.literals.get(id)? as u32));
                sizes
                    .collect::<Option<_>>()
                    .ok_or(Unsupported::ComputedSize)?
            }
            None => mode(ExecutionMode::LocalSize).unwrap_or_default().to_vec(),
        };
        sizes.try_into().map_err(|_| Unsupported::Malformed)
    }

    /// The x, y and z of the `index`th cell in a box of `sizes`.
    fn coordinates(&self, index: &Operand, [x, y, _]: &[Operand; 3]) -> Operand {
        let code = &self.code;
        let row = code.binary("udiv", index, x);
        let lanes = [
            code.binary("urem", index, x),
            code.binary("urem", &row, y),
            code.binary("udiv", &row, y),
        ];
        code.build(&I32.vector(3), lanes)
    }

    /// Defines a function that runs `%count` invocations of an entry point.
    fn invocations(&mut self, entry: u32) -> Result<()> {
        let size = self.local_size(entry)?;
        let per_group = volume(size)?;
        self.has_several_invocations |= per_group > 1;
        self.called.push(entry);
        let variables = self.variables.clone();
        self.compute_constants(&variables);

        let (code, triple) = (&self.code, I32.vector(3));
        let index = Operand::new(I32, "%index");
        let (size, groups) = (
            size.map(word),
            ["%x", "%y", "%z"].map(|name| Operand::new(I32, name)),
        );
        let local_index = code.binary("urem", &index, &word(per_group));
        let local = self.coordinates(&local_index, &size);
        let group = self.coordinates(&code.binary("udiv", &index, &word(per_group)), &groups);
        let global = code.add(&code.mul(&group, &code.build(&triple, size)), &local);
        let values = [
            local_index,
            local,
            group,
            global,
            code.build(&triple, groups),
        ];
        for variable in &variables {
            let built_in = self.decorations.of(variable.id, Decoration::BuiltIn);
            let mut provided = PROVIDED.iter().zip(&values);
            if let Some((_, value)) = provided.find(|(kind, _)| Some(**kind as u32) == built_in) {
                self.store(&self.place(variable.id)?, value)?;
            } else if let Ok(initializer) = variable.word(1) {
                self.store(&self.place(variable.id)?, &self.value(initializer)?)?;
            }
        }
        let (prefix, body) = (&self.prefix, code.text.take());
        self.output += &format!(
            "define internal void {prefix}.entry{entry}(i32 %count, i32 %x, i32 %y, i32 %z) {{
start:
  br label %invoke
invoke:
  %index = phi i32 [0, %start], [%next, %invoke]
{body}  call void {prefix}.f{entry}()
  %next = add i32 %index, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %invoke, label %done
done:
  ret void
}}
"
        );
        Ok(())
    }
}
