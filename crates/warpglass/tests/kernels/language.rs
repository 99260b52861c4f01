//! Control flow, patterns, names and the order of evaluation.

#![allow(clippy::all, non_snake_case, unused_assignments, unused_variables)]

use warpglass::kernel::*;

use crate::same_as_on_the_cpu;

const LIMIT: u32 = 40;
static SQUARES: [u32; 4] = [0, 1, 4, 9];
const PRIMES: &[u16] = &[2, 3, 5, 7, 11];
const GRID: [[i8; 2]; 2] = [[-1, 2], [3, -4]];
const EDGES: [f32; 3] = [f32::NEG_INFINITY, f32::NAN, f32::INFINITY];

mod far {
    pub mod away {
        #[warpglass::device]
        pub fn triple(x: u32) -> u32 {
            3 * x
        }
    }

    pub use away::triple as thrice;

    #[warpglass::device]
    pub const fn double(x: u32) -> u32 {
        2 * x
    }
}

#[device]
fn next(counter: &mut u32) -> u32 {
    *counter += 1;
    *counter
}

#[device]
fn first_even(values: &[u32]) -> Option<usize> {
    for (place, value) in values.iter().enumerate() {
        if value % 2 == 0 {
            return Some(place);
        }
    }
    None
}

#[device]
fn sum_of_two(values: &[u32], first: usize) -> Option<u32> {
    Some(values.get(first)? + values.get(first + 1)?)
}

#[device]
fn digits(is_short: bool) -> &'static [u32] {
    if is_short { &[1, 2] } else { &[7, 8, 9] }
}

#[device]
fn larger<'a>(a: &'a mut u32, b: &'a mut u32) -> &'a mut u32 {
    if *a > *b { a } else { b }
}

#[device]
fn give_up() -> ! {
    panic!("no")
}

macro_rules! hygienic {
    ($name:ident, $variable:ident, $value:expr) => {
        #[device]
        fn $name($variable: u32) -> u32 {
            let x = 1000;
            $value * 2 + x
        }
    };
}

hygienic!(shadowed, x, x + 1);

same_as_on_the_cpu! {
    fn matches_on_integers(n: u32) -> i32 {
        match n as i32 - 8 {
            i32::MIN..=-5 => -100,
            -1 | 1 => 1,
            0 => return 77,
            small @ 2..10 if small % 2 == 0 => small * small,
            other if matches!(other as u32, LIMIT | 41) => -other,
            30.. => 30,
            _ => 5,
        }
    }

    fn matches_on_tuples_and_options(n: u32) -> u32 {
        let maybe = if n % 3 == 0 { None } else { Some((n, n > 20)) };
        let Some((value, is_large)) = maybe else { return 0 };
        match (is_large, value % 4, &maybe) {
            (true, 0, _) => 1,
            (_, rest, Some((inner, false))) => rest + inner,
            (.., None) => unreachable!(),
            _ => 2,
        }
    }

    fn loops_with_labels_and_values(n: u32) -> [u32; 3] {
        let mut steps = 0;
        let mut value = n + 1;
        let last = 'outer: loop {
            let mut inner = 0;
            while inner < 3 {
                inner += 1;
                steps += 1;
                if value == 1 {
                    break 'outer inner;
                }
                value = if value % 2 == 0 { value / 2 } else { 3 * value + 1 };
                if value % 5 == 0 {
                    continue 'outer;
                }
            }
        };
        let mut total = 0;
        #[unroll]
        for i in 0..4 {
            #[unroll(2)]
            for mut j in i..n % 7 {
                j *= 2;
                if j == 4 {
                    continue;
                }
                total += j;
            }
        }
        [steps, last, total]
    }

    fn ranges_at_the_limits_end(n: u32) -> [u64; 4] {
        let mut sums = [0; 4];
        for i in 250..=u8::MAX {
            sums[0] += i as u64;
        }
        for i in (u64::MAX - 100..u64::MAX).step_by(n as usize + 30) {
            sums[1] ^= i;
        }
        for i in (i8::MIN..i8::MAX).step_by(100 + 3 * n as usize) {
            sums[2] += (i as i64 + 128) as u64;
        }
        for i in (0..n).rev() {
            sums[3] = sums[3] % 1000 * 3 + i as u64;
        }
        sums
    }

    fn loads_that_start_early_change_nothing(n: u32) -> [u32; 5] {
        let all = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5];
        let (values, len): (&[u32], usize) = (&all, n as usize % 12);
        let (mut sums, mut best) = ([0; 5], &all[0]);
        for i in (0..len).step_by(n as usize / 24 + 1) {
            let back = len - 1 - i;
            let first = values[i];
            sums[0] = sums[0] * 3 + first * values[back] + values[first as usize];
            if values[i] > *best {
                best = &values[i];
            }
        }
        for i in 0..20 {
            if i >= len {
                break;
            }
            sums[1] += values[i];
        }
        let mut running = all;
        let written = running.as_mut_slice();
        #[unroll(3)]
        for i in 1..len {
            let read: &[u32] = written;
            written[i] += read[i - 1] + values[i];
        }
        [sums[0], sums[1], *best, running[len.max(1) - 1], 0]
    }

    fn stores_that_wait_change_nothing(n: u32) -> [usize; 4] {
        let (from, i): (&[usize], _) = (&[2, 0, 3, 1], n as usize % 4);
        let mut to = [9; 4];
        let later;
        later = from[i];
        to[later] = from[later];
        to[i] = from[3 - i];
        to[0] = from[i];
        to[to[0]] = from[1];
        to
    }

    fn operands_are_evaluated_in_order(n: u32) -> [u32; 6] {
        let mut c = n;
        let mut array = [0; 6];
        array[0] = c + next(&mut c) * 100 + c * 10_000;
        array[next(&mut c) as usize % 2 + 1] = next(&mut c);
        c += { c = 1000; c };
        let Index3 { x, y, .. } = Index3 { y: next(&mut c) as usize, x: next(&mut c) as usize, z: 0 };
        array[3] = (10 * x + y) as u32;
        array[4] = (n % 2 == 0 && next(&mut c) > 0 || next(&mut c) == 0) as u32;
        array[5] = c;
        array
    }

    fn references_reach_their_places(n: u32) -> [u32; 4] {
        let (mut a, mut b) = (n, 30);
        *larger(&mut a, &mut b) += 100;
        let mut pair = (a, [b, 1]);
        let (first, [second, _]) = &mut pair;
        std::mem::swap(first, second);
        let (ref mut again, copy) = pair;
        *again += copy[1];
        let twice = &&pair;
        let temporary = if n > 9 { &[n, 1] } else { &[2, n] };
        [twice.0, twice.1[0], temporary[1], digits(n % 2 == 0)[1] + digits(false).len() as u32]
    }

    fn slices_and_options(n: u32) -> [u32; 5] {
        let mut values = [n | 1, n + 1, n * 3, 8, 5];
        let found = first_even(&values[..3]).unwrap_or(99) as u32;
        let (low, high) = values.split_at_mut(2);
        low.copy_from_slice(&high[1..]);
        for value in &mut high[..=1] {
            *value += n;
        }
        let sum = match sum_of_two(&values, n as usize % 6) {
            Some(sum) => sum,
            None => 0,
        };
        let ends = if let [first, .., last] = values.as_slice() { first + last } else { give_up() };
        // SAFETY: there are five.
        let third = unsafe { *values.get_unchecked(2) };
        [found, sum, ends, third, *values.last().expect("it is not empty")]
    }

    fn constants_of_every_shape(n: u32) -> [i32; 5] {
        const LOCAL: (u8, f32) = (7, 2.5);
        let i = n as usize;
        let mut copy = SQUARES;
        copy[i % 4] += 1;
        [
            (SQUARES[i % 4] + copy[1] + const { far::double(LIMIT) }) as i32,
            PRIMES[i % PRIMES.len()].into(),
            i32::from(GRID[i % 2][i / 2 % 2]),
            (LOCAL.1 * LOCAL.0 as f32 + std::f32::consts::PI) as i32 + size_of::<u64>() as i32,
            EDGES[i % 3] as i32,
        ]
    }

    fn literals_get_the_types_that_rustc_gives_them(n: u32) -> [u64; 6] {
        let later = 1 << 40;
        let single = 0.1;
        let narrow = 200;
        let unconstrained = 1 << (n % 32);
        [
            later + n as u64,
            (single * n as f32).to_bits().into(),
            u8::wrapping_add(narrow, n as u8).into(),
            unconstrained as u64,
            !0 as u64 ^ { let _ = n; 5_000_000_000 } as u64,
            (0.1 + 0.2 > 0.3) as u64 + b'a' as u64,
        ]
    }

    fn names_that_cpp_has_taken(n: u32) -> u32 {
        let (int, class, threadIdx, größe, __x, NULL, r#type) = (n, 2, 3, 4, 5, 6, 7);
        let (rs, device, f32, t1, int_) = (8, 9, 10, 11, 12);
        let next = next(&mut (int + 1));
        let int = int + class + threadIdx + größe + __x + NULL + r#type;
        int + rs + device + f32 + t1 + int_ + next
    }

    fn functions_of_other_modules_and_of_macros(n: u32) -> u32 {
        use far::double as twice;
        far::away::triple(n) + far::thrice(1) + twice(n) + self::shadowed(n) + std::cmp::max(n, 9)
    }

    fn variables_can_be_set_later(n: u32) -> u32 {
        let (mut a, mut b) = (0u32, 1);
        let kind;
        if n > 5 { kind = 1 } else { kind = 2 }
        for _ in 0..n % 20 {
            (a, b) = (b, a + b);
        }
        [a, _] = [a + kind, 0];
        debug_assert!(b > 0);
        a
    }
}
