//! Checks what a module lets its consumer assume: that declarations do not alias, and its loop controls.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::memory::Site;
use crate::execution::cell::Cell;
use crate::execution::program::{Declaration, LoopPoint, LoopPromise};
use crate::execution::stop::Fault;

/// A scalar, in an invocation's own cells or in shared memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Object {
    Own(usize),
    Shared(Site),
}

/// How one call has reached an object so far.
struct Reach {
    first: Declaration,
    by_several: bool,
    all_aliased: bool,
    written: bool,
}

/// A loop under way that promises a distance between dependent iterations.
struct Dependencies {
    depth: usize,
    promise: LoopPromise,
    iteration: u64,
    /// The last two iterations that accessed each site, and the last that wrote it. Zero is none.
    sites: FxHashMap<Site, ([u64; 2], u64)>,
}

/// A depth counts the calls that are under way.
#[derive(Default)]
pub(super) struct Watch {
    /// By depth, for the calls whose declarations may alias.
    calls: Vec<(usize, FxHashMap<Object, Reach>)>,
    loops: Vec<Dependencies>,
}

impl Watch {
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.calls.is_empty() && self.loops.is_empty()
    }

    pub fn enter(&mut self, depth: usize) {
        self.calls.push((depth, FxHashMap::default()));
    }

    /// Ends what was begun at this depth or deeper.
    pub fn leave(&mut self, depth: usize) {
        self.calls.retain(|call| call.0 < depth);
        self.loops.retain(|found| found.depth < depth);
    }

    /// `arguments` holds those of each call that is under way, from the innermost out.
    pub fn access<'a>(
        &mut self,
        object: Object,
        mut declaration: Declaration,
        writes: bool,
        mut arguments: impl ExactSizeIterator<Item = &'a [Declaration]>,
    ) -> Result<(), Fault> {
        if let Object::Shared(site) = object {
            self.loops
                .iter_mut()
                .try_for_each(|it| it.access(site, writes))?;
        }
        for (depth, reached) in self.calls.iter_mut().rev() {
            while arguments.len() > *depth {
                let passed = arguments.next().unwrap_or_default();
                if let Declaration::Parameter { index, .. } = declaration {
                    declaration = passed.get(index as usize).copied().unwrap_or_default();
                }
            }
            let (Declaration::Global { aliased, .. } | Declaration::Parameter { aliased, .. }) =
                declaration
            else {
                break;
            };
            let reach = match reached.entry(object) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(Reach {
                    first: declaration,
                    by_several: false,
                    all_aliased: true,
                    written: false,
                }),
            };
            reach.by_several |= reach.first != declaration;
            reach.all_aliased &= aliased;
            reach.written |= writes;
            if reach.by_several && reach.written && !reach.all_aliased {
                return Err(Fault::Undefined(
                    "two declarations without `Aliased` reach one object",
                ));
            }
        }
        Ok(())
    }

    pub fn pass(
        &mut self,
        point: LoopPoint,
        promise: LoopPromise,
        depth: usize,
        cells: &mut [Cell],
    ) -> Result<(), Fault> {
        let [begun, finished] = &mut cells[promise.counters as usize..][..2] else {
            return Ok(());
        };
        match point {
            LoopPoint::Header => {
                begun.bits += 1;
                match self
                    .loops
                    .iter_mut()
                    .find(|it| it.promise.counters == promise.counters)
                {
                    Some(found) => found.iteration = begun.bits,
                    None if promise.distance > 1 => self.loops.push(Dependencies {
                        depth,
                        promise,
                        iteration: 1,
                        sites: FxHashMap::default(),
                    }),
                    None => {}
                }
                Ok(())
            }
            LoopPoint::Continue => {
                finished.bits += 1;
                if finished.bits > promise.most.into() {
                    Err(FALSE_CONTROL)
                } else {
                    Ok(())
                }
            }
            LoopPoint::Merge => {
                self.loops
                    .retain(|it| it.promise.counters != promise.counters);
                let is_kept = |cell: &mut Cell| {
                    let count = std::mem::take(&mut cell.bits);
                    count >= promise.least.into() && count.is_multiple_of(promise.multiple.into())
                };
                match (is_kept(finished), is_kept(begun)) {
                    (true, _) => Ok(()),
                    (false, true) => Err(Fault::Inconclusive(
                        "a loop control holds only if an unfinished iteration counts",
                    )),
                    (false, false) => Err(FALSE_CONTROL),
                }
            }
        }
    }
}

const FALSE_CONTROL: Fault = Fault::Undefined("a loop control is false");

impl Dependencies {
    fn access(&mut self, site: Site, writes: bool) -> Result<(), Fault> {
        let (now, distance) = (self.iteration, u64::from(self.promise.distance));
        let (accessed, written) = self.sites.entry(site).or_default();
        if accessed[0] != now {
            *accessed = [now, accessed[0]];
        }
        let earlier = if writes { accessed[1] } else { *written };
        if writes {
            *written = now;
        }
        if earlier != 0 && (1..distance).contains(&(now - earlier)) {
            Err(FALSE_CONTROL)
        } else {
            Ok(())
        }
    }
}
