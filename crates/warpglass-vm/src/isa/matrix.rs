//! The tensor cores: `mma.sync`, and the shuffles inside `ldmatrix`, `stmatrix` and `movmatrix`.
//!
//! A matrix is spread over a warp in tiles of 8 rows. Row `r` of a tile is held by lanes `4r` to
//! `4r + 3`, which each have the next few elements of it. B is held transposed.

use warpglass_ptx::Type;

use super::softfloat::{Exact, Format, Rounding};
use super::warp::Exchange;
use super::{Mnemonic, ones};
use crate::simd::Row;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Element {
    Float(Format),
    /// Signed or not, and the width.
    Integer(bool, u32),
}

impl Element {
    fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "tf32" => Self::Float(Format::TF32),
            "s4" | "u4" => Self::Integer(name == "s4", 4),
            _ => match Type::from_name(name)? {
                ty @ (Type::S8 | Type::U8 | Type::S32) => Self::Integer(ty.is_signed(), ty.bits()),
                ty @ (Type::F16 | Type::Bf16 | Type::F32 | Type::F64) => {
                    Self::Float(Format::of(ty)?)
                }
                _ => return None,
            },
        })
    }

    /// The bits that one takes in a register.
    fn bits(self) -> usize {
        match self {
            Self::Float(Format::TF32) => 32,
            Self::Float(format) => (1 + format.exponent + format.fraction) as usize,
            Self::Integer(_, bits) => bits as usize,
        }
    }
}

/// One operand of `mma`: `rows` by `columns`, with `run` neighbours of a row in each lane.
#[derive(Clone, Copy)]
struct Fragment {
    element: Element,
    rows: usize,
    columns: usize,
    run: usize,
}

impl Fragment {
    fn words(self) -> usize {
        self.rows * self.columns * self.element.bits() / 1024
    }

    /// The type and number of its registers.
    fn registers(self) -> (Type, usize) {
        if self.element.bits() == 64 {
            (Type::B64, self.words() / 2)
        } else {
            (Type::B32, self.words())
        }
    }

    /// The lane that holds an element, and the first of its bits in that lane's words.
    fn place(self, row: usize, column: usize) -> (usize, usize) {
        let tile = column / (4 * self.run) * (self.rows / 8) + row / 8;
        (
            row % 8 * 4 + column / self.run % 4,
            (tile * self.run + column % self.run) * self.element.bits(),
        )
    }

    /// Its elements, row by row.
    fn unpack(self, words: &[Row]) -> Vec<u64> {
        let element = |index: usize| {
            let (lane, bit) = self.place(index / self.columns, index % self.columns);
            let high = words.get(bit / 32 + 1).map_or(0, |row| row.0[lane]);
            let bits = (u64::from(high) << 32 | u64::from(words[bit / 32].0[lane])) >> (bit % 32)
                & ones(self.element.bits() as u32);
            if self.element == Element::Float(Format::TF32) { bits >> 13 } else { bits }
        };
        (0..self.rows * self.columns).map(element).collect()
    }
}

pub(crate) struct Mma {
    /// The type and number of the registers of D, A, B and C.
    pub registers: [(Type, usize); 4],
    pub exchange: Exchange,
}

pub(crate) fn mma(m: &mut Mnemonic<'_>) -> Option<Mma> {
    use Element::{Float, Integer};
    let (rows, depth) = m.find(|shape| {
        let (rows, depth) = shape.strip_prefix('m')?.split_once("n8k")?;
        Some((rows.parse::<usize>().ok()?, depth.parse::<usize>().ok()?))
    })?;
    let mut next = || m.find(Element::from_name);
    let [d, a, b, c] = [next()?, next()?, next()?, next()?];
    let known = match (d, a, b) {
        (Float(Format::F32), Float(Format::F16 | Format::BF16), _)
        | (Float(Format::F16), Float(Format::F16), _) => {
            a == b && matches!((rows, depth), (16, 8 | 16))
        }
        (Float(Format::F32), Float(Format::TF32), _) => {
            a == b && matches!((rows, depth), (16, 4 | 8))
        }
        (Float(Format::F64), Float(Format::F64), _) => {
            a == b && matches!((rows, depth), (8, 4) | (16, 4 | 8 | 16))
        }
        (Integer(_, 32), Integer(_, 8), Integer(_, 8)) => {
            matches!((rows, depth), (8, 16) | (16, 16 | 32))
        }
        (Integer(_, 32), Integer(_, 4), Integer(_, 4)) => {
            matches!((rows, depth), (8, 32) | (16, 32 | 64))
        }
        _ => false,
    };
    let layout = [m.pick(&["row", "col"])?, m.pick(&["row", "col"])?];
    if !(known && c == d && layout == ["row", "col"] && m.take("sync") && m.take("aligned")) {
        return None;
    }
    let finite = m.take_if(matches!(d, Integer(..)), "satfinite");
    let rounding = m
        .find(|name| Rounding::from_name(name).filter(|_| d == Float(Format::F64)))
        .unwrap_or(Rounding::NearestEven);
    let input = |element: Element, rows| Fragment {
        element,
        rows,
        columns: depth,
        run: (32 / element.bits()).max(1),
    };
    let (left, right, sum) =
        (input(a, rows), input(b, 8), Fragment { element: d, rows, columns: 8, run: 2 });
    let dot = move |x: &[u64], y: &[u64], addend: u64| match (d, a) {
        (Float(Format::F64), _) => x.iter().zip(y).fold(addend, |sum, (&x, &y)| {
            let [x, y, sum] = [x, y, sum].map(|bits| Format::F64.decode(bits));
            Format::F64.round(x.mul(y).add(sum, rounding), rounding)
        }),
        (Float(output), Float(input)) => float_dot(input, output, x, y, addend),
        _ => {
            let total = x.iter().zip(y).map(|(&x, &y)| integer(a, x) * integer(b, y)).sum::<i64>()
                + integer(d, addend);
            (if finite { total.clamp(i32::MIN.into(), i32::MAX.into()) } else { total }) as u32
                as u64
        }
    };
    let exchange = move |operands: &[Row], results: &mut [Row], _| {
        let (a, rest) = operands[1..].split_at(left.words());
        let (b, c) = rest.split_at(right.words());
        let (a, b, c) = (left.unpack(a), right.unpack(b), sum.unpack(c));
        results.fill(Row::default());
        for (index, &addend) in c.iter().enumerate() {
            let (row, column) = (index / 8, index % 8);
            let value = dot(&a[row * depth..][..depth], &b[column * depth..][..depth], addend);
            let (lane, bit) = sum.place(row, column);
            results[bit / 32].0[lane] |= (value as u32) << (bit % 32);
            if d.bits() == 64 {
                results[bit / 32 + 1].0[lane] = (value >> 32) as u32;
            }
        }
    };
    Some(Mma {
        registers: [sum, left, right, sum].map(Fragment::registers),
        exchange: Box::new(exchange),
    })
}

fn integer(element: Element, bits: u64) -> i64 {
    match element {
        Element::Integer(true, width) => (bits << (64 - width)) as i64 >> (64 - width),
        _ => bits as i64,
    }
}

/// How many bits below the largest term's unit the adder keeps.
const KEPT: i32 = 25;

/// The tensor core's sum: products are exact and not normalised, all terms are aligned to the
/// largest exponent and cut off, and the total is rounded once, towards zero if it is an f32.
fn float_dot(input: Format, output: Format, x: &[u64], y: &[u64], addend: u64) -> u64 {
    let products = x
        .iter()
        .zip(y)
        .map(|(&x, &y)| (input.decode(x).mul(input.decode(y)), 2 * input.fraction as i32));
    let terms = products.chain([(output.decode(addend), output.fraction as i32)]);
    let (mut special, mut largest) = (Exact::from_integer(0), i32::MIN);
    for (term, fraction) in terms.clone() {
        match term {
            Exact::Finite(_, 0, _) => {}
            Exact::Finite(_, _, exponent) => largest = largest.max(exponent + fraction),
            _ => special = special.add(term, Rounding::Zero),
        }
    }
    if largest == i32::MIN || special != Exact::from_integer(0) {
        return output.round(special, Rounding::Zero);
    }
    let unit = largest.max(-133) - KEPT;
    let aligned = |(term, _)| match term {
        Exact::Finite(negative, significand, exponent) => {
            let kept = (significand as u64)
                .unbounded_shl((exponent - unit).max(0) as u32)
                .unbounded_shr((unit - exponent).max(0) as u32) as i64;
            if negative { -kept } else { kept }
        }
        _ => 0,
    };
    let total: i64 = terms.map(aligned).sum();
    let value = Exact::Finite(total < 0, total.unsigned_abs().into(), unit);
    let overflows = total != 0 && total.unsigned_abs().ilog2() as i32 + unit > output.bias();
    let bits = output.round(
        value,
        if output == Format::F32 && !overflows { Rounding::Zero } else { Rounding::NearestEven },
    );
    if output.magnitude(bits) == 0 { 0 } else { bits }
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
