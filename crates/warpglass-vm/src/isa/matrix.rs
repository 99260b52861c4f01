//! The tensor cores: `mma.sync`, and the shuffles inside `ldmatrix`, `stmatrix` and `movmatrix`.
//!
//! A matrix is spread over a warp in tiles of 8 rows. Row `r` of a tile is held by lanes `4r` to
//! `4r + 3`, which each have the next few elements of it. B is held transposed.

use warpglass_ptx::Type;

use super::dot::{Adder, Element, Number};
use super::softfloat::{Format, Rounding};
use super::warp::Exchange;
use super::{Mnemonic, ones};
use crate::simd::Row;

/// A matrix in registers: `rows` by `columns`, with `run` neighbours of a row in each lane.
#[derive(Clone, Copy)]
pub(super) struct Fragment {
    pub element: Element,
    pub rows: usize,
    pub columns: usize,
    pub run: usize,
    /// Its tiles go down this many rows, then across, and then on to the next rows.
    pub band: usize,
    /// How many words its operand has. Any that the matrix does not fill repeat it.
    pub words: usize,
}

impl Fragment {
    fn new(element: Element, [rows, columns]: [usize; 2], run: usize, band: usize) -> Self {
        Self { element, rows, columns, run, band, words: rows * columns * element.bits() / 1024 }
    }

    pub fn left(element: Element, rows: usize, depth: usize) -> Self {
        Self::new(element, [rows, depth], (32 / element.bits()).max(1), rows.min(16))
    }

    pub fn right(element: Element, columns: usize, depth: usize) -> Self {
        Self { band: 8, ..Self::left(element, columns, depth) }
    }

    pub fn sum(element: Element, rows: usize, columns: usize) -> Self {
        Self::new(element, [rows, columns], 2, rows.min(16))
    }

    /// The lane that holds an element, and how many come before it in that lane.
    pub fn place(self, row: usize, column: usize) -> (usize, usize) {
        let (across, down) = (self.columns / (4 * self.run), self.band / 8);
        let tile = (row / self.band * across + column / (4 * self.run)) * down + row / 8 % down;
        (row % 8 * 4 + column / self.run % 4, tile * self.run + column % self.run)
    }

    pub fn operand(self) -> Operand {
        let place = |index| self.place(index / self.columns, index % self.columns);
        Operand::new(self.element, self.words, (0..self.rows * self.columns).map(place))
    }
}

/// Where the elements of an operand are, row by row.
pub(super) struct Operand {
    element: Element,
    words: usize,
    /// A lane, and how many elements come before it there.
    places: Vec<(u8, u8)>,
}

impl Operand {
    /// Takes places as [`Fragment::place`] gives them.
    fn new(element: Element, words: usize, places: impl Iterator<Item = (usize, usize)>) -> Self {
        let places = places.map(|(lane, index)| (lane as u8, index as u8)).collect();
        Self { element, words, places }
    }

    /// Each element's lane, word and first bit.
    fn positions(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let bits = self.element.bits();
        let first = move |index: u8| usize::from(index) * bits;
        self.places
            .iter()
            .map(move |&(lane, index)| (lane.into(), first(index) / 32, first(index) % 32))
    }

    fn unpack(&self, words: &[Row]) -> Vec<Number> {
        let used = ones(self.element.bits() as u32);
        let element = |(lane, word, bit): (usize, usize, usize)| {
            let high = words.get(word + 1).map_or(0, |row| row.0[lane]);
            self.element
                .decode((u64::from(high) << 32 | u64::from(words[word].0[lane])) >> bit & used)
        };
        self.positions().map(element).collect()
    }
}

/// The type and number of the registers that hold this many words of such elements.
pub(super) fn registers(element: Element, words: usize) -> (Type, usize) {
    if element.bits() == 64 { (Type::B64, words / 2) } else { (Type::B32, words) }
}

pub(crate) struct Mma {
    /// The type and number of the registers of D, A, B and C.
    pub registers: [(Type, usize); 4],
    pub exchange: Exchange,
}

/// `D = A B + C`, once or for several sets of matrices that follow each other.
pub(super) struct Product {
    /// D, A, B and C.
    pub operands: [Operand; 4],
    /// The rows and the columns of D, and the columns of A.
    pub shape: [usize; 3],
    /// Whether it is the transpose that is computed, so that B stands on the left.
    pub swapped: bool,
    pub adder: Adder,
}

impl Product {
    pub fn into_mma(self) -> Mma {
        let Self { operands, shape: [rows, columns, depth], swapped, adder } = self;
        let registers = operands.each_ref().map(|it| registers(it.element, it.words));
        let exchange = move |words: &[Row], results: &mut [Row], _| {
            let ([d, inputs @ ..], mut rest) = (&operands, &words[1..]);
            let [a, b, c] = inputs.each_ref().map(|input| {
                let own;
                (own, rest) = rest.split_at(input.words);
                input.unpack(own)
            });
            let (left, right) = if swapped { (b, a) } else { (a, b) };
            let sets = left.chunks(rows * depth).zip(right.chunks(columns * depth));
            let pairs = sets.flat_map(|(left, right)| {
                left.chunks(depth).flat_map(move |x| right.chunks(depth).map(move |y| (x, y)))
            });
            results.fill(Row::default());
            for (((x, y), addend), (lane, word, bit)) in pairs.zip(c).zip(d.positions()) {
                let value = adder.dot(x, y, addend);
                results[word].0[lane] |= (value as u32) << bit;
                if d.element.bits() == 64 {
                    results[word + 1].0[lane] = (value >> 32) as u32;
                }
            }
        };
        Mma { registers, exchange: Box::new(exchange) }
    }
}

/// Takes a shape such as `m16n8k8`.
pub(super) fn shape(m: &mut Mnemonic<'_>) -> Option<[usize; 3]> {
    m.find(|shape| {
        let (rows, rest) = shape.strip_prefix('m')?.split_once('n')?;
        let (columns, depth) = rest.split_once('k')?;
        Some([rows.parse().ok()?, columns.parse().ok()?, depth.parse().ok()?])
    })
}

/// Takes `.row` or `.col`, and says whether it was the first.
pub(super) fn by_rows(m: &mut Mnemonic<'_>) -> Option<bool> {
    Some(m.pick(&["row", "col"])? == "row")
}

/// The adder for the types of D, A, B and C, if they go together. Takes the modifiers that choose it.
pub(super) fn adder(m: &mut Mnemonic<'_>, elements: [Element; 4], step: usize) -> Option<Adder> {
    use Element::{Float, Integer};
    use Format as F;
    Some(match elements {
        [Float(F::F64), Float(F::F64), Float(F::F64), Float(F::F64)] => {
            Adder::Double(m.find(Rounding::from_name).unwrap_or(Rounding::NearestEven))
        }
        [Float(output), Float(input), b, Float(addend)] if b == Float(input) => {
            let sums = |format| format == F::F32 || (format, input) == (F::F16, F::F16);
            (sums(output) && sums(addend) && matches!(input, F::F16 | F::BF16 | F::TF32))
                .then_some(Adder::Aligned { input, addend, output, step })?
        }
        [Integer(_, 32), Integer(_, 1), Integer(_, 1), Integer(_, 32)] if m.take("popc") => {
            if m.pick(&["xor", "and"])? == "xor" {
                Adder::Differences
            } else {
                Adder::Integer(false)
            }
        }
        [Integer(_, 32), Integer(_, a @ (4 | 8)), Integer(_, b), Integer(_, 32)] if a == b => {
            Adder::Integer(m.take("satfinite"))
        }
        _ => return None,
    })
}

pub(crate) fn mma(m: &mut Mnemonic<'_>) -> Option<Mma> {
    let ([rows, columns, depth], layouts) = (shape(m)?, [by_rows(m)?, by_rows(m)?]);
    let mut next = || m.find(Element::from_name);
    let elements @ [d, a, b, c] = [next()?, next()?, next()?, next()?];
    let adder = adder(m, elements, depth)
        .filter(|_| columns == 8 && m.take("sync") && m.take("aligned"))?;
    let known = match (adder, a.bits(), rows, depth) {
        (Adder::Aligned { input: Format::F16, addend, output, .. }, _, 8, 4)
            if d.bits() >= c.bits() =>
        {
            return Some(by_quad_pairs(elements, layouts, Adder::Single { addend, output }));
        }
        (_, 64, 8, 4) | (_, 64, 16, 4 | 8 | 16) => true,
        (_, bits @ ..=32, 16, _) => [128 / bits, 256 / bits].contains(&depth),
        (_, bits @ (1 | 4 | 8), 8, _) => depth == 128 / bits,
        _ => false,
    };
    (known && c == d && layouts == [true, false]).then(|| {
        let fragments = [
            Fragment::sum(d, rows, 8),
            Fragment::left(a, rows, depth),
            Fragment::right(b, 8, depth),
            Fragment::sum(c, rows, 8),
        ];
        let operands = fragments.map(Fragment::operand);
        Product { operands, shape: [rows, 8, depth], swapped: false, adder }.into_mma()
    })
}

/// Volta's `m8n8k4`: four products, the `n`th in lanes `4n` to `4n + 3` and those 16 further on.
fn by_quad_pairs([d, a, b, c]: [Element; 4], layouts: [bool; 2], adder: Adder) -> Mma {
    let operand =
        |element: Element, columns: usize, place: &dyn Fn(usize, usize) -> (usize, usize)| {
            let places = (0..4 * 8 * columns).map(|index| {
                let (set, row) = (index / columns / 8, index / columns % 8);
                let (lane, position) = place(row % 4, index % columns);
                (4 * set + row / 4 * 16 + lane, position)
            });
            Operand::new(element, columns * element.bits() / 32, places)
        };
    let input = |element, whole_rows: bool| {
        operand(element, 4, &|row, column| if whole_rows { (row, column) } else { (column, row) })
    };
    let sum = |element: Element| {
        operand(element, 8, &|row, column| match element.bits() {
            16 => (row, column),
            _ => (row & 1 | column & 2, row & 2 | column & 5),
        })
    };
    let operands = [sum(d), input(a, layouts[0]), input(b, !layouts[1]), sum(c)];
    Product { operands, shape: [8, 8, 4], swapped: false, adder }.into_mma()
}

/// Transposes an 8 by 8 tile of 16-bit elements.
pub(crate) fn transpose(tile: &Row) -> Row {
    let element =
        |row: usize, column: usize| tile.0[row * 4 + column / 2] >> (16 * (column % 2)) & 0xffff;
    Row::from_fn(|lane| element(lane % 4 * 2, lane / 4) | element(lane % 4 * 2 + 1, lane / 4) << 16)
}

/// Spreads tiles over the warp, after lane `8t + r` has loaded the four words of row `r` of tile `t`.
pub(crate) fn spread(transposed: bool) -> Exchange {
    Box::new(move |operands, tiles, _| {
        for (index, tile) in tiles.iter_mut().enumerate() {
            let plain = Row::from_fn(|lane| operands[1 + lane % 4].0[8 * index + lane / 4]);
            *tile = if transposed { transpose(&plain) } else { plain };
        }
    })
}

/// Undoes [`spread`].
pub(crate) fn collect(transposed: bool) -> Exchange {
    Box::new(move |operands, words, _| {
        for (index, tile) in operands[1..].iter().enumerate() {
            let plain = if transposed { transpose(tile) } else { *tile };
            (0..32).for_each(|lane| words[lane % 4].0[8 * index + lane / 4] = plain.0[lane]);
        }
    })
}
