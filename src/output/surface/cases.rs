//! The loops in which a surface cuts a cube, for each choice of corners inside.
//!
//! They are traced, not copied from a table. On a face with two opposite corners inside, each is cut
//! off by itself. Both cubes that share the face decide alike, so the mesh is closed and manifold,
//! and its pieces are the mask's 6-connected ones.

use std::sync::LazyLock;

/// An edge as its corner inside and its corner outside. Bit `a` of a corner is its offset along axis `a`.
pub type Crossing = [usize; 2];

/// Indexed by a bit for each corner that is inside. Seen from outside, a loop runs anticlockwise.
pub static LOOPS: LazyLock<Vec<Vec<Vec<Crossing>>>> = LazyLock::new(|| (0..256).map(trace).collect());

fn trace(case: usize) -> Vec<Vec<Crossing>> {
    let inside = |corner: usize| case >> corner & 1 == 1;
    let mut segments: Vec<[Crossing; 2]> = Vec::new();
    for (axis, side) in (0..3).flat_map(|axis| [(axis, 0), (axis, 1)]) {
        let [u, v] = [1, 2].map(|next| 1 << ((axis + next) % 3));
        let anticlockwise = if side == 1 { [0, u, u | v, v] } else { [0, v, u | v, u] };
        let corner = |index: usize| anticlockwise[index % 4] | side << axis;
        for before in (0..4).filter(|&index| !inside(corner(index)) && inside(corner(index + 1))) {
            let last =
                (before + 1..).find(|&index| !inside(corner(index + 1))).expect("one corner is outside");
            segments.push([[corner(before + 1), corner(before)], [corner(last), corner(last + 1)]]);
        }
    }
    let mut loops = Vec::new();
    while let Some([first, mut next]) = segments.pop() {
        let mut crossings = vec![first];
        while let Some(index) = segments.iter().position(|segment| segment[0] == next) {
            crossings.push(next);
            next = segments.swap_remove(index)[1];
        }
        loops.push(crossings);
    }
    loops
}
