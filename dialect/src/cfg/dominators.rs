//! Dominator trees by Lengauer and Tarjan's algorithm, with no recursion.

const NONE: usize = usize::MAX;

/// The dominator forest of a graph. Each root's tree holds what no earlier root reaches, and edges
/// between trees are ignored.
pub(crate) struct Dominators {
    /// Reached nodes, each after its dominators and each tree after the earlier ones.
    pub order: Vec<usize>,
    parent: Vec<usize>,
    /// A node dominates those whose interval starts inside its own.
    interval: Vec<(usize, usize)>,
    finished: Vec<usize>,
}

impl Dominators {
    pub fn new(successors: &[Vec<usize>], roots: impl IntoIterator<Item = usize>) -> Dominators {
        let search = Search::run(successors, roots);
        let idom = search.immediate_dominators(successors);
        let mut size = vec![1; idom.len()];
        for number in (0..idom.len()).rev().filter(|&number| idom[number] != NONE) {
            size[idom[number]] += size[number];
        }
        let mut parent = vec![NONE; successors.len()];
        let mut interval = vec![(NONE, NONE); successors.len()];
        let mut next_free = vec![0; idom.len()];
        for (number, &node) in search.order.iter().enumerate() {
            let mut start = number;
            if idom[number] != NONE {
                parent[node] = search.order[idom[number]];
                start = next_free[idom[number]];
                next_free[idom[number]] += size[number];
            }
            next_free[number] = start + 1;
            interval[node] = (start, start + size[number]);
        }
        Dominators {
            order: search.order,
            parent,
            interval,
            finished: search.finished,
        }
    }

    pub fn is_reached(&self, node: usize) -> bool {
        self.interval[node].0 != NONE
    }

    pub fn parent(&self, node: usize) -> Option<usize> {
        Some(self.parent[node]).filter(|&parent| parent != NONE)
    }

    /// Every reached node dominates itself.
    pub fn dominates(&self, above: usize, below: usize) -> bool {
        let (start, end) = self.interval[above];
        (start..end).contains(&self.interval[below].0)
    }

    /// Whether an edge from a reached node closes a cycle of the search.
    pub fn is_retreating(&self, from: usize, to: usize) -> bool {
        self.finished[to] >= self.finished[from]
    }
}

/// A depth-first search. `parent` and `root` are in preorder numbers.
struct Search {
    order: Vec<usize>,
    number: Vec<usize>,
    parent: Vec<usize>,
    root: Vec<usize>,
    finished: Vec<usize>,
}

impl Search {
    fn run(successors: &[Vec<usize>], roots: impl IntoIterator<Item = usize>) -> Search {
        let count = successors.len();
        let mut search = Search {
            order: Vec::with_capacity(count),
            number: vec![NONE; count],
            parent: Vec::with_capacity(count),
            root: Vec::with_capacity(count),
            finished: vec![NONE; count],
        };
        let mut stack = Vec::new();
        let mut clock = 0;
        for root in roots {
            if search.enter(root, NONE) {
                stack.push((root, successors[root].iter()));
            }
            while let Some((node, rest)) = stack.last_mut() {
                let node = *node;
                if let Some(&next) = rest.next() {
                    if search.enter(next, search.number[node]) {
                        stack.push((next, successors[next].iter()));
                    }
                } else {
                    search.finished[node] = clock;
                    clock += 1;
                    stack.pop();
                }
            }
        }
        search
    }

    fn enter(&mut self, node: usize, parent: usize) -> bool {
        let is_new = self.number[node] == NONE;
        if is_new {
            self.number[node] = self.order.len();
            self.root
                .push(self.root.get(parent).copied().unwrap_or(self.order.len()));
            self.order.push(node);
            self.parent.push(parent);
        }
        is_new
    }

    fn immediate_dominators(&self, successors: &[Vec<usize>]) -> Vec<usize> {
        let count = self.order.len();
        let mut edges = Vec::with_capacity(2 * count);
        for (from, &node) in self.order.iter().enumerate() {
            let targets = successors[node].iter().map(|&next| self.number[next]);
            edges.extend(
                targets
                    .filter(|&to| self.root[to] == self.root[from])
                    .map(|to| (to, from)),
            );
        }
        edges.sort_unstable();
        let mut forest = Forest {
            ancestor: vec![NONE; count],
            best: (0..count).collect(),
            semi: (0..count).collect(),
            path: Vec::new(),
        };
        let mut idom = vec![NONE; count];
        let (mut bucket, mut next_in_bucket) = (vec![NONE; count], vec![NONE; count]);
        for node in (0..count).rev() {
            while let Some((_, from)) = edges.pop_if(|edge| edge.0 == node) {
                let best = forest.evaluate(from);
                forest.semi[node] = forest.semi[node].min(forest.semi[best]);
            }
            let parent = self.parent[node];
            if parent == NONE {
                continue;
            }
            next_in_bucket[node] = std::mem::replace(&mut bucket[forest.semi[node]], node);
            forest.ancestor[node] = parent;
            let mut waiting = std::mem::replace(&mut bucket[parent], NONE);
            while waiting != NONE {
                let best = forest.evaluate(waiting);
                idom[waiting] = if forest.semi[best] < forest.semi[waiting] {
                    best
                } else {
                    parent
                };
                waiting = next_in_bucket[waiting];
            }
        }
        for node in 0..count {
            if idom[node] != NONE && idom[node] != forest.semi[node] {
                idom[node] = idom[idom[node]];
            }
        }
        idom
    }
}

struct Forest {
    ancestor: Vec<usize>,
    best: Vec<usize>,
    semi: Vec<usize>,
    path: Vec<usize>,
}

impl Forest {
    /// The node of least semidominator on the path to `node`, which is compressed on the way.
    fn evaluate(&mut self, node: usize) -> usize {
        let mut top = node;
        while self.ancestor[top] != NONE && self.ancestor[self.ancestor[top]] != NONE {
            self.path.push(top);
            top = self.ancestor[top];
        }
        while let Some(below) = self.path.pop() {
            let above = self.ancestor[below];
            if self.semi[self.best[above]] < self.semi[self.best[below]] {
                self.best[below] = self.best[above];
            }
            self.ancestor[below] = self.ancestor[above];
        }
        self.best[node]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Dominators;

    fn reaches(graph: &[Vec<usize>], target: usize, without: Option<usize>) -> bool {
        let mut seen = vec![false; graph.len()];
        let mut stack = vec![0];
        while let Some(node) = stack.pop() {
            if Some(node) != without && !std::mem::replace(&mut seen[node], true) {
                stack.extend(&graph[node]);
            }
        }
        seen[target]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_the_definition(graph in prop::collection::vec(prop::collection::vec(0..12usize, 0..4), 12)) {
            let tree = Dominators::new(&graph, 0..12);
            for below in (0..12).filter(|&node| reaches(&graph, node, None)) {
                for above in 0..12 {
                    prop_assert_eq!(tree.dominates(above, below), !reaches(&graph, below, Some(above)));
                }
            }
        }
    }
}
