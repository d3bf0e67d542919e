//! Places each block of a function in its innermost structured construct.

use std::ops::Range;

/// Where a block leads. Blocks are named by their index in the function, and block 0 is the entry.
pub struct BlockEdges<S> {
    /// The construct that its merge instruction opens: an `If`, a `Switch` or a `Loop`.
    pub opens: Option<ConstructKind>,
    /// Its merge block.
    pub merge: Option<usize>,
    /// Its continue target.
    pub continue_target: Option<usize>,
    /// The blocks that its terminator names.
    pub successors: S,
}

/// What a construct is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConstructKind {
    /// The whole function, which is construct 0.
    Function,
    /// A selection whose header does not end in a switch.
    If,
    /// A selection whose header ends in a switch.
    Switch,
    /// A loop.
    Loop,
    /// The continue construct of its parent, whose header it shares.
    Continue,
}

/// A construct, named by its index in [`Nesting::constructs`].
#[derive(Clone, Debug)]
pub struct Construct {
    /// What it is.
    pub kind: ConstructKind,
    /// The block with its merge instruction.
    pub header: usize,
    /// The construct around it. The function is its own parent.
    pub parent: usize,
    /// The innermost loop that is or holds it.
    pub innermost_loop: Option<usize>,
    /// Whether it is a selection, or inside one.
    pub within_selection: bool,
    /// The [`Placement::visit`] of its blocks, inner constructs included.
    pub visits: Range<usize>,
}

/// What a block is to the constructs around it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Placement {
    /// Its innermost construct, or `None` if no branch or merge instruction leads to it from the
    /// entry. A loop's header is inside the loop, and a selection's is outside the selection.
    pub construct: Option<usize>,
    /// The construct whose header it is.
    pub heads: Option<usize>,
    /// The construct whose merge block it is.
    pub merge_of: Option<usize>,
    /// The loop whose continue target it is.
    pub continue_of: Option<usize>,
    /// Its place in an order that finishes each construct before its merge block.
    pub visit: usize,
}

/// The construct tree of a function.
#[derive(Clone, Debug)]
pub struct Nesting {
    /// One for each block.
    pub blocks: Vec<Placement>,
    /// Each after its parent.
    pub constructs: Vec<Construct>,
}

enum Step {
    Visit(usize),
    Close(usize),
}

impl Nesting {
    /// Walks `count` blocks depth first, in linear time. A header claims its merge block and continue
    /// target at once, so whatever else is first reached from inside a construct belongs to it.
    pub fn of<S: IntoIterator<Item = usize>>(
        count: usize,
        edges: impl Fn(usize) -> BlockEdges<S>,
    ) -> Self {
        let mut nesting = Self {
            blocks: vec![Placement::default(); count],
            constructs: Vec::new(),
        };
        if count == 0 {
            return nesting;
        }
        nesting.constructs.push(Construct {
            kind: ConstructKind::Function,
            header: 0,
            parent: 0,
            innermost_loop: None,
            within_selection: false,
            visits: 0..usize::MAX,
        });
        let (mut stack, mut time) = (Vec::new(), 0);
        nesting.claim(0, 0, &mut stack);
        while let Some(step) = stack.pop() {
            match step {
                Step::Close(construct) => nesting.constructs[construct].visits.end = time,
                Step::Visit(block) => {
                    nesting.blocks[block].visit = time;
                    nesting.visit(block, edges(block), &mut stack);
                    time += 1;
                }
            }
        }
        nesting
    }

    /// The header of the innermost construct around a block, other than the one that it heads.
    pub fn enclosing_header(&self, block: usize) -> Option<usize> {
        let place = self.blocks[block];
        let outside = place.heads.map(|own| self.constructs[own].parent);
        let construct = &self.constructs[outside.or(place.construct)?];
        (construct.kind != ConstructKind::Function).then_some(construct.header)
    }

    fn visit(
        &mut self,
        block: usize,
        edges: BlockEdges<impl IntoIterator<Item = usize>>,
        stack: &mut Vec<Step>,
    ) {
        let outside = self.blocks[block].construct.unwrap_or(0);
        let mut inside = outside;
        if let Some(kind) = edges.opens {
            inside = self.open(kind, block, outside);
            self.blocks[block].heads = Some(inside);
            if let Some(merge) = edges.merge {
                self.blocks[merge].merge_of = Some(inside);
                self.claim(merge, outside, stack);
            }
            stack.push(Step::Close(inside));
        }
        if edges.opens == Some(ConstructKind::Loop) {
            self.blocks[block].construct = Some(inside);
            if let Some(target) = edges.continue_target {
                self.blocks[target].continue_of = Some(inside);
                let continuing = self.open(ConstructKind::Continue, block, inside);
                self.claim(target, continuing, stack);
            }
        }
        for successor in edges.successors {
            self.claim(successor, inside, stack);
        }
    }

    fn open(&mut self, kind: ConstructKind, header: usize, parent: usize) -> usize {
        let (index, outer) = (self.constructs.len(), &self.constructs[parent]);
        let is_selection = matches!(kind, ConstructKind::If | ConstructKind::Switch);
        self.constructs.push(Construct {
            kind,
            header,
            parent,
            innermost_loop: match kind {
                ConstructKind::Loop => Some(index),
                _ => outer.innermost_loop,
            },
            within_selection: outer.within_selection || is_selection,
            visits: self.blocks[header].visit..usize::MAX,
        });
        index
    }

    fn claim(&mut self, block: usize, construct: usize, stack: &mut Vec<Step>) {
        if self.blocks[block].construct.is_none() {
            self.blocks[block].construct = Some(construct);
            stack.push(Step::Visit(block));
        }
    }
}
