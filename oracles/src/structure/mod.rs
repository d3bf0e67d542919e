//! Decides whether two binaries are the same program, or names the first difference.
//!
//! Each binary is normalized on its own. Then both are walked in lockstep, pairing what each defines: a pair is
//! assumed equal when it is first met and checked afterwards, so loops and recursive types need no special case.
//! A pass proves that a pairing exists under which every instruction, operand, literal and decoration agrees, so the
//! two behave alike on every input. A difference does not prove that they behave differently: this is a check of
//! serializers, which have no business rewriting a program, and not of optimizers.
//!
//! These differences are forgiven, and no others:
//!
//! | Difference | Why it is safe |
//! |---|---|
//! | Ids, the id bound, the generator word, the padding of a string | They mean nothing |
//! | Order of declarations, functions, blocks, variables, decorations, phis, phi operands, switch cases, capabilities, extensions, entry points and interfaces | Each is a set |
//! | Duplicate or unused types, constants, `OpUndef`s and imports, and where they stand | They are values with no identity |
//! | `OpConstantNull` for zeros; the integer type of an array length, scope or memory semantics | The value is the same |
//! | An absent mask for `None`; one mask for both pointers of a copy; decoration groups; a repeated decoration; an implied capability; `OpNop` | The specification defines one as the other |
//! | `Block` added to a struct that a buffer pointer points to | It changes no layout, and client APIs demand it |
//! | Blocks that only forward, and where a straight run of code is cut into blocks | The same instructions run in the same constructs |
//! | A phi that can have only one value | It is that value |
//! | A continue target moved later within its construct (a note) | The same instructions run in the same order |
//! | Unreachable blocks, or unused functions, private variables and spec constants without an id, that one side lacks (a note) | Nothing can observe them. Where both sides have them, they must agree |
//! | Debug names, lines, sources and debug instruction sets (a note) | They have no semantics |

mod attachments;
mod blocks;
mod control;
mod difference;
mod flow;
mod grammar;
mod leftovers;
mod listing;
mod matcher;
mod module;
mod notes;
mod operands;
mod padding;
mod phis;
mod preamble;
mod render;
mod values;

use std::borrow::Cow;

pub use difference::{Change, Difference, DifferenceKind, Fault, Place, Side, Unreadable};
pub use listing::{Instruction, Operand, list};
pub use notes::Note;

use attachments::Attachments;
use blocks::Blocks;
use flow::Flow;
use matcher::{Matcher, Stop};
use module::Module;
use values::Values;

/// What [`compare`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Comparison {
    /// The first difference, or `None` when both binaries are the same program.
    pub difference: Option<Difference>,
    /// Harmless losses that a maintainer may still want to hear of.
    pub notes: Vec<Note>,
}

/// Compares two binaries, in either byte order. They need not be valid, but every id must be defined once.
///
/// Two rules have a direction: `after` may add `Block` to a buffer struct, and may move a continue target later.
pub fn compare(before: &[u32], after: &[u32]) -> Result<Comparison, Unreadable> {
    let [before, after] = [before, after].map(native_order).map(padding::zeroed);
    let in_before = |fault| Unreadable::Binary {
        side: Side::Before,
        fault,
    };
    let in_after = |fault| Unreadable::Binary {
        side: Side::After,
        fault,
    };
    let before = Module::read(&before).map_err(in_before)?;
    let after = Module::read(&after).map_err(in_after)?;
    let before_blocks = Blocks::of(&before).map_err(in_before)?;
    let after_blocks = Blocks::of(&after).map_err(in_after)?;

    let mut notes = notes::lost_debug_information(&before, &after);
    let dead = (before_blocks.dead_count(), after_blocks.dead_count());
    let keep_dead = dead.0 == dead.1;
    if !keep_dead {
        notes.push(Note::UnreachableBlocksSkipped {
            before: dead.0,
            after: dead.1,
        });
    }
    let before = Normalized::new(before, &before_blocks, keep_dead).map_err(in_before)?;
    let after = Normalized::new(after, &after_blocks, keep_dead).map_err(in_after)?;

    let mut matcher = Matcher::new(&before, &after);
    let difference = match matcher.run() {
        Ok(()) => None,
        Err(Stop::Differ(mismatch)) => Some(Difference {
            pairs: matcher.written_pairs(),
            ..render::difference(&before, &after, *mismatch)
        }),
        Err(Stop::OutOfWork) => return Err(Unreadable::TooAmbiguous),
    };
    notes.append(&mut matcher.notes);
    Ok(Comparison { difference, notes })
}

fn native_order(words: &[u32]) -> Cow<'_, [u32]> {
    if words.first() == Some(&rspirv::spirv::MAGIC_NUMBER.swap_bytes()) {
        words.iter().map(|word| word.swap_bytes()).collect()
    } else {
        Cow::Borrowed(words)
    }
}

/// One binary with everything that the comparison forgives taken out.
struct Normalized<'a> {
    module: Module<'a>,
    attachments: Attachments,
    values: Values,
    flow: Flow,
}

impl<'a> Normalized<'a> {
    fn new(mut module: Module<'a>, blocks: &Blocks, keep_dead: bool) -> Result<Self, Fault> {
        let mut attachments = Attachments::of(&module)?;
        let mut phis = phis::Phis::collect(&mut module, blocks, keep_dead);
        let mut values = Values::of(&module, &attachments);
        attachments.order_by_operands(&module, &values);
        phis.remove_trivial(&mut values);
        let mut flow = Flow::of(&module, blocks, &attachments, &values, phis, keep_dead);
        values.print_functions(&module, &attachments, &mut flow);
        Ok(Self {
            module,
            attachments,
            values,
            flow,
        })
    }
}
