//! One function's control-flow graph, laid out by `layout-rs`. The library sees only boxes and
//! arrows; the text goes into the page through its template.

use std::fmt::Write;

use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::{Point, Position};
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;
use rspirv::spirv::Op;
use serde::Serialize;

use super::diff::{Mark, Side, Word};
use super::listing::{Block, Function};
use crate::base::panics;

/// The layout takes cubic time, and a larger picture could not be read.
const MOST_BLOCKS: usize = 16;
/// How many blocks of a larger function are drawn.
const WINDOW: usize = 9;
const MOST_EDGES: usize = 32;
const MOST_LINES: usize = 5;
/// A longer line is cut, but never before a word that differs.
const LINE_CHARS: usize = 40;
/// In pixels, for the style sheet's 11px monospace font.
const CHAR_WIDTH: f64 = 6.7;
const LINE_HEIGHT: f64 = 14.0;
const PADDING: f64 = 12.0;
const SPACING: f64 = 24.0;

#[derive(Serialize)]
pub(super) struct Graph {
    /// Left, top, width and height.
    view: [i32; 4],
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    blocks: usize,
}

#[derive(Serialize)]
struct Node {
    x: i32,
    y: i32,
    width: i32,
    height: i32,
    label: String,
    /// Each line, and whether it differs.
    lines: Vec<(Vec<Word>, bool)>,
    is_marked: bool,
    only_forwards: bool,
}

#[derive(Serialize)]
struct Edge {
    path: String,
    /// A back edge, which is laid out from its target.
    is_reversed: bool,
}

/// The function that holds the instruction `focus`, or else the one with the most blocks.
fn function_of<'a>(side: &Side<'a>, focus: Option<usize>) -> Option<&'a Function> {
    let listing = side.listing;
    focus
        .and_then(|focus| listing.function_at(focus))
        .or_else(|| {
            listing
                .functions
                .iter()
                .max_by_key(|function| function.blocks.len())
        })
}

/// Around the first marked code, or else around `focus`. `None` when there is no block to draw.
pub(super) fn draw(side: &Side, focus: Option<usize>) -> Option<Graph> {
    let in_code = |it: &usize| side.listing.function_at(*it).is_some();
    let focus = side.marked.keys().copied().filter(in_code).min().or(focus);
    let order = side.listing.ordered_blocks(function_of(side, focus)?);
    let centre = order
        .iter()
        .position(|block| focus.is_some_and(|focus| block.instructions.contains(&focus)))
        .unwrap_or(0);
    let shown = around(side, &order, centre);
    let mut links = Vec::new();
    for (from, block) in shown.iter().enumerate() {
        for label in side.listing.successors(block, false) {
            links.extend(
                shown
                    .iter()
                    .position(|other| other.label == label)
                    .map(|to| (from, to))
                    .filter(|link| !links.contains(link)),
            );
        }
    }
    links.truncate(MOST_EDGES);
    // Forward edges first, so that the library reverses the back edges and no others.
    links.sort_by_key(|(from, to)| to <= from);
    let nodes: Vec<Node> = shown.iter().map(|block| node_of(side, block)).collect();
    if nodes.is_empty() {
        return None;
    }
    panics::catch(|| lay_out(nodes, &links, order.len())).ok()
}

/// All of a small function, or else the blocks that are fewest edges from `centre`.
fn around<'a>(side: &Side, order: &[&'a Block], centre: usize) -> Vec<&'a Block> {
    if order.len() <= MOST_BLOCKS {
        return order.to_vec();
    }
    let successors: Vec<Vec<u32>> = order
        .iter()
        .map(|block| side.listing.successors(block, false))
        .collect();
    let mut near = vec![centre];
    for next in 0..WINDOW {
        let Some(&at) = near.get(next) else { break };
        let touches = |other: &usize| {
            successors[at].contains(&order[*other].label)
                || successors[*other].contains(&order[at].label)
        };
        let fresh: Vec<usize> = (0..order.len())
            .filter(|other| !near.contains(other))
            .filter(touches)
            .take(WINDOW - near.len())
            .collect();
        near.extend(fresh);
    }
    near.sort_unstable();
    near.into_iter().map(|position| order[position]).collect()
}

fn node_of(side: &Side, block: &Block) -> Node {
    let instructions = &side.listing.instructions;
    let is_marked = |index: &usize| side.marked.contains_key(index);
    let code: Vec<usize> = (block.instructions.clone().skip(1))
        .filter(|index| {
            is_marked(index)
                || !(instructions[*index].is_debug() || instructions[*index].is(&[Op::Branch]))
        })
        .collect();
    // What differs is kept first, then the end of the block, where the control flow is.
    let mut kept = code.clone();
    kept.sort_by_key(|index| (!is_marked(index), std::cmp::Reverse(*index)));
    kept.truncate(MOST_LINES);
    kept.sort_unstable();
    let line = |index: &usize| {
        (
            shortened(side.line(*index, Mark::Same).words),
            is_marked(index),
        )
    };
    let lines = Vec::from_iter(kept.iter().map(line));
    let more = Some(code.len() - kept.len())
        .filter(|&more| more > 0)
        .map(|more| format!("  (+{more})"));
    let label = side.name(block.label) + &more.unwrap_or_default();
    let widths = lines.iter().map(|(words, _)| width_of(words));
    let columns = widths.fold(label.chars().count(), usize::max);
    Node {
        x: 0,
        y: 0,
        width: (columns as f64 * CHAR_WIDTH + PADDING + 2.0) as i32,
        height: ((lines.len() + 1) as f64 * LINE_HEIGHT + PADDING / 2.0) as i32,
        label,
        only_forwards: lines.is_empty(),
        is_marked: block.instructions.clone().any(|index| is_marked(&index)),
        lines,
    }
}

fn width_of(words: &[Word]) -> usize {
    words.iter().map(|(word, _)| word.chars().count() + 1).sum()
}

/// Drops words that do not differ, from the end, until the line fits.
fn shortened(mut words: Vec<Word>) -> Vec<Word> {
    let opcode = words
        .iter()
        .position(|(word, _)| word.starts_with("Op"))
        .unwrap_or(0);
    words[opcode].0.replace_range(..2, "");
    for position in (opcode + 1..words.len()).rev() {
        if width_of(&words) > LINE_CHARS && !words[position].1 {
            "…".clone_into(&mut words[position].0);
            words.dedup_by(|a, b| a == b && a.0 == "…");
        }
    }
    words
}

fn lay_out(mut nodes: Vec<Node>, links: &[(usize, usize)], blocks: usize) -> Graph {
    let mut graph = VisualGraph::new(Orientation::TopToBottom);
    let mut handles = Vec::new();
    for node in &nodes {
        let size = Point::new(node.width.into(), node.height.into());
        let mut element = Element::create(
            ShapeKind::new_box(""),
            StyleAttr::simple(),
            Orientation::LeftToRight,
            size,
        );
        element.pos = Position::new(Point::zero(), size, Point::zero(), Point::splat(SPACING));
        handles.push(graph.add_node(element));
    }
    for &(from, to) in links {
        graph.add_edge(Arrow::simple(""), handles[from], handles[to]);
    }
    let mut canvas = Canvas::default();
    graph.do_it(false, false, false, &mut canvas);
    for (node, handle) in nodes.iter_mut().zip(handles) {
        let (top_left, bottom_right) = graph.pos(handle).bbox(false);
        (node.x, node.y) = (top_left.x as i32, top_left.y as i32);
        canvas.points.extend([top_left, bottom_right]);
    }
    let extent = |axis: fn(&Point) -> f64| {
        let values = || canvas.points.iter().map(|point| axis(point) as i32);
        let (low, high) = (values().min().unwrap_or(0), values().max().unwrap_or(0));
        (low - 4, high - low + 8)
    };
    let ((left, width), (top, height)) = (extent(|point| point.x), extent(|point| point.y));
    Graph {
        view: [left, top, width, height],
        nodes,
        edges: canvas.edges,
        blocks,
    }
}

/// Keeps the arrows. Boxes are read from the graph.
#[derive(Default)]
struct Canvas {
    edges: Vec<Edge>,
    points: Vec<Point>,
}

impl RenderBackend for Canvas {
    /// The first pair is a point and its control point; the others have the control point first.
    fn draw_arrow(
        &mut self,
        curve: &[(Point, Point)],
        _: bool,
        (is_reversed, _): (bool, bool),
        _: &StyleAttr,
        _: Option<String>,
        _: &str,
    ) {
        let mut path = String::new();
        for (position, (first, second)) in curve.iter().enumerate() {
            let (opening, middle) = [("M", "C"), (" ", " "), ("S", " ")][position.min(2)];
            let _ = write!(
                path,
                "{opening}{:.0} {:.0}{middle}{:.0} {:.0}",
                first.x, first.y, second.x, second.y
            );
            self.points.extend([*first, *second]);
        }
        self.edges.push(Edge { path, is_reversed });
    }

    fn draw_rect(
        &mut self,
        _: Point,
        _: Point,
        _: &StyleAttr,
        _: Option<String>,
        _: Option<ClipHandle>,
    ) {
    }

    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_text(&mut self, _: Point, _: &str, _: &StyleAttr) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}
