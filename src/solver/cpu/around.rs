//! Finding the voxels around a tile, across the ends of its chunk and up to the volume's borders.

use std::hint::select_unpredictable;

use fearless_simd::{f32x16, mask32x16, prelude::*};

use super::rule::Star;
use super::store::{CHUNK, Store, TILE, Tile};

pub const FIRST_COLUMN: u16 = 0x1111;
pub const FIRST_ROW: u16 = 0x000f;

/// A tile of a chunk: its column, x fastest, and its height.
#[derive(Clone, Copy, Default)]
pub struct Site(pub u8);

impl Site {
    #[inline(always)]
    pub fn column(self) -> usize {
        usize::from(self.0) / CHUNK
    }

    #[inline(always)]
    pub fn z(self) -> usize {
        usize::from(self.0) % CHUNK
    }

    /// The entry of the column that is `dx` and `dy` columns from this one.
    #[inline(always)]
    fn entry(self, columns: &Columns, dx: isize, dy: isize) -> usize {
        columns[self.column() / TILE + (dy + 1) as usize][self.column() % TILE + (dx + 1) as usize]
    }
}

/// For each column in and around a chunk, as `[y + 1][x + 1]`, the bytes from an arena's start to one of its tiles.
type Columns = [[usize; TILE + 2]; TILE + 2];

/// The lanes of a tile that have a neighbour inside the volume, below and above, along x and y.
#[derive(Clone, Copy)]
pub struct Borders {
    has_low: [u16; 2],
    has_high: [u16; 2],
    pub exists: u16,
}

impl Borders {
    /// For the tile whose first voxel is `corner`.
    #[inline(always)]
    fn new(corner: [usize; 2], shape: [usize; 3]) -> Self {
        let lanes_before = |axis: usize, end: usize| {
            let count = end.saturating_sub(corner[axis]).min(TILE);
            (if axis == 0 { ((1_u32 << count) - 1) * 0x1111 } else { (1 << (TILE * count)) - 1 }) as u16
        };
        Self {
            has_low: [0, 1]
                .map(|axis| if corner[axis] == 0 { ![FIRST_COLUMN, FIRST_ROW][axis] } else { u16::MAX }),
            has_high: [0, 1].map(|axis| lanes_before(axis, shape[axis] - 1)),
            exists: lanes_before(0, shape[0]) & lanes_before(1, shape[1]),
        }
    }
}

/// Where a chunk's tiles and their neighbours are.
pub struct Surroundings {
    /// The tiles just below the chunk, its lowest ones, and those just above it.
    levels: [Columns; 3],
    depth: usize,
    /// For each column, if the chunk reaches a border along x or y.
    pub borders: Option<[Borders; TILE * TILE]>,
}

impl Surroundings {
    /// For the chunk at `at`, whose tiles to step are at the heights in `heights`.
    #[inline(always)]
    pub fn new(store: &Store, at: [usize; 3], depth: usize, heights: u16) -> Self {
        let layout = &store.layout;
        // Past the volume's first and last slice, a tile is its own neighbour.
        let mut levels = [columns(store, at, 0); 3];
        if heights & 1 != 0 && at[2] > 0 {
            levels[0] = columns(store, [at[0], at[1], at[2] - 1], layout.depth - 1);
        }
        if heights >> (depth - 1) != 0 {
            let (chunk, z) = if at[2] + 1 < layout.counts[2] { (at[2] + 1, 0) } else { (at[2], depth - 1) };
            levels[2] = columns(store, [at[0], at[1], chunk], z);
        }
        let is_inner = (0..2).all(|axis| at[axis] > 0 && at[axis] + 1 < layout.counts[axis]);
        let of_column = |column: usize| {
            Borders::new(
                [at[0] * CHUNK + column % TILE * TILE, at[1] * CHUNK + column / TILE * TILE],
                layout.shape,
            )
        };
        Self { levels, depth, borders: (!is_inner).then(|| std::array::from_fn(of_column)) }
    }

    /// The number of the tile at `site`, in any arena.
    #[inline(always)]
    pub fn tile(&self, site: Site) -> usize {
        site.entry(&self.levels[1], 0, 0) / size_of::<Tile>() + site.z()
    }

    /// Starts to load the tile at `site` in each arena, and in those that are `read`, its neighbours that come later.
    #[inline(always)]
    pub fn prefetch(&self, site: Site, read: [*mut Tile; 2], written: *mut Tile) {
        let bytes = |dx, dy| site.entry(&self.levels[1], dx, dy);
        for tiles in read {
            for bytes in [bytes(0, 0), bytes(1, 0), bytes(0, 1)] {
                prefetch(tiles.wrapping_add(site.z()).wrapping_byte_add(bytes));
            }
        }
        prefetch(written.wrapping_add(self.tile(site)));
    }

    /// `borders` are those of the site's column.
    #[inline(always)]
    pub fn around<S: Simd>(
        &self,
        simd: S,
        tiles: *const Tile,
        site: Site,
        borders: Option<Borders>,
    ) -> Around<'_, S> {
        let (z, [below, own, above]) = (site.z(), &self.levels);
        let levels = [
            select_unpredictable(z == 0, (below, tiles), (own, tiles.wrapping_add(z).wrapping_sub(1))),
            (own, tiles.wrapping_add(z)),
            select_unpredictable(z + 1 == self.depth, (above, tiles), (own, tiles.wrapping_add(z + 1))),
        ];
        Around { simd, site, levels, borders }
    }
}

#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn prefetch(tile: *const Tile) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: this is only a hint, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(tile.cast());
    }
}

/// The tiles at height `z` in and around the chunk at `at`.
#[inline(always)]
fn columns(store: &Store, at: [usize; 3], z: usize) -> Columns {
    let layout = &store.layout;
    let near = |axis: usize, side: usize| (at[axis] + side).clamp(1, layout.counts[axis]) - 1;
    let mut slots = [[0; 3]; 3];
    for (dy, slots) in slots.iter_mut().enumerate() {
        for (dx, slot) in slots.iter_mut().enumerate() {
            *slot = store.slot([near(0, dx), near(1, dy), at[2]]) + z;
        }
    }
    let mut columns = Columns::default();
    for (y, row) in (TILE - 1..).zip(&mut columns) {
        for (x, bytes) in (TILE - 1..).zip(row) {
            *bytes =
                (slots[y / TILE][x / TILE] + (y % TILE * TILE + x % TILE) * layout.depth) * size_of::<Tile>();
        }
    }
    columns
}

/// The values around a tile, shifted into its lanes.
pub struct Around<'a, S> {
    simd: S,
    site: Site,
    /// For z - 1, z and z + 1: the columns, and what their bytes count from.
    levels: [(&'a Columns, *const Tile); 3],
    borders: Option<Borders>,
}

impl<S: Simd> Around<'_, S> {
    #[inline(always)]
    pub fn star(&self) -> Star<f32x16<S>> {
        Star {
            here: self.at(0, 0, 0),
            low: [self.at(-1, 0, 0), self.at(0, -1, 0), self.at(0, 0, -1)],
            high: [self.at(1, 0, 0), self.at(0, 1, 0), self.at(0, 0, 1)],
        }
    }

    #[inline(always)]
    pub fn twist(&self) -> [f32x16<S>; 3] {
        [
            (self.at(1, 1, 0) - self.at(-1, 1, 0)) - (self.at(1, -1, 0) - self.at(-1, -1, 0)),
            (self.at(0, 1, 1) - self.at(0, -1, 1)) - (self.at(0, 1, -1) - self.at(0, -1, -1)),
            (self.at(1, 0, 1) - self.at(-1, 0, 1)) - (self.at(1, 0, -1) - self.at(-1, 0, -1)),
        ]
    }

    /// Each lane's neighbour at this offset.
    #[inline(always)]
    fn at(&self, dx: isize, dy: isize, dz: isize) -> f32x16<S> {
        let here = self.along_y(0, dy, dz);
        match dx {
            -1 => self.or_self(self.along_y(-1, dy, dz).slide_within_blocks::<3>(here), here, 0, dx),
            1 => self.or_self(here.slide_within_blocks::<1>(self.along_y(1, dy, dz)), here, 0, dx),
            _ => here,
        }
    }

    /// The tile `dx` columns and `dz` layers away, shifted by `dy` voxels.
    #[inline(always)]
    fn along_y(&self, dx: isize, dy: isize, dz: isize) -> f32x16<S> {
        let here = self.load(dx, 0, dz);
        match dy {
            -1 => self.or_self(self.load(dx, -1, dz).slide::<12>(here), here, 1, dy),
            1 => self.or_self(here.slide::<4>(self.load(dx, 1, dz)), here, 1, dy),
            _ => here,
        }
    }

    /// On the volume's border, a voxel stands in for its missing neighbour.
    #[inline(always)]
    fn or_self(&self, neighbour: f32x16<S>, here: f32x16<S>, axis: usize, step: isize) -> f32x16<S> {
        let Some(borders) = self.borders else { return neighbour };
        let has_neighbour = if step < 0 { borders.has_low[axis] } else { borders.has_high[axis] };
        mask32x16::from_bitmask(self.simd, has_neighbour.into()).select(neighbour, here)
    }

    #[inline(always)]
    fn load(&self, dx: isize, dy: isize, dz: isize) -> f32x16<S> {
        let (columns, first) = self.levels[(dz + 1) as usize];
        let bytes = self.site.entry(columns, dx, dy);
        // SAFETY: the tile is in a published slot, and a step writes neither D nor the phi that it reads.
        f32x16::load_array_ref(self.simd, unsafe { &*first.wrapping_byte_add(bytes) })
    }
}
