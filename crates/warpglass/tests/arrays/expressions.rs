//! Fusion, what a late evaluation must not show, and the makers of arrays.

use warpglass::algo::Function;
use warpglass::array::{Array, Expr, Real, kernel_count, s};
use warpglass::kernel::Scalar;
use warpglass::{Result, bf16, device, f16};

use crate::cases::stream;
use crate::support::strict;

#[test]
fn an_expression_is_one_kernel_whatever_its_lengths_and_numbers() -> Result<()> {
    let device = strict(1);
    let (stream, is_own) =
        (device.new_stream()?, device.info().kind == warpglass::DeviceKind::Virtual);
    for (len, scale) in [(1000, 0.5), (4096, 0.25), (77, 1.0)] {
        let host: Vec<_> = (0..len).map(|at| (at % 10) as f32 / 10.0).collect();
        let [a, b, c] = [(); 3].map(|()| Array::from_slice(&stream, len, &host).unwrap());
        let sum = (&a * &b + &c * scale).exp().sum()?;
        let expected: f64 = host.iter().map(|x| f64::from(x * x + x * scale).exp()).sum();
        assert!((f64::from(sum) / expected - 1.0).abs() < 1e-6);
        // Other tests share a real GPU.
        assert!(!is_own || kernel_count(&device) == 1);
    }
    Ok(())
}

#[test]
fn an_expression_keeps_the_values_that_it_was_made_from() -> Result<()> {
    let stream = stream();
    let x = Array::from_vec(&stream, vec![1, 2, 3])?;
    let before = &x * 10;
    x.set(0, 7)?;
    let between = &x * 10;
    let mut lent = x.elements_mut()?;
    let during = &x * 10;
    stream.fill(lent.as_slice_mut(), 0)?;
    assert_eq!(
        [before.to_vec()?, between.to_vec()?, during.to_vec()?],
        [[10, 20, 30], [70, 20, 30], [70, 20, 30]]
    );
    assert_eq!(x.to_vec()?, [0; 3]);
    Ok(())
}

#[test]
fn a_long_loop_builds_no_huge_kernel() -> Result<()> {
    let x = Array::from_vec(&stream(), vec![1u32, 2])?;
    let sum = (0..1000).fold(Expr::from(&x), |sum, _| sum + 1);
    let doubled = (0..30).fold(Expr::from(&x), |sum, _| &sum + &sum);
    assert_eq!([sum.to_vec()?, doubled.to_vec()?], [[1001, 1002], [1 << 30, 1 << 31]]);
    Ok(())
}

#[device]
fn is_multiple(x: i32, of: i32) -> bool {
    x % of == 0
}

#[test]
fn integers_follow_rust_and_python_where_each_is_asked() -> Result<()> {
    let stream = stream();
    let (a, b) = (
        Array::from_vec(&stream, vec![-7, 7, i32::MIN, 6])?,
        Array::from_vec(&stream, vec![2, -2, -1, 0])?,
    );
    let guarded = |result: Expr<i32>| b.equal(0).if_else(99, result).to_vec();
    assert_eq!(guarded(&a / &b)?, [-3, -3, i32::MIN, 99]);
    assert_eq!(guarded(a.floor_div(&b))?, [-4, -4, i32::MIN, 99]);
    assert_eq!(guarded(&a % &b * 10 + a.modulo(&b))?, [-9, 9, 0, 99]);
    assert_eq!((!(-a.clip(-3, 3).pow(3) << 1) ^ a.abs() >> 1).to_vec()?[..2], [!54 ^ 3, !-54 ^ 3]);
    let odd = !a.map(&Function::<fn(i32, i32) -> bool>::of::<is_multiple>().bind(2));
    a.assign_where(odd & b.greater(0), 0)?;
    assert_eq!(a.to_vec()?, [0, 7, i32::MIN, 6]);
    Ok(())
}

#[test]
fn maths_functions_are_rusts() -> Result<()> {
    let x = Array::from_vec(&stream(), vec![0.3f64, 0.75])?;
    macro_rules! mixed {
        ($x:expr) => {
            $x.recip().acosh()
                + $x.sqrt().cbrt().asinh()
                + $x.exp2().exp_m1().fract()
                + $x.ln_1p().atanh()
                + $x.log2().floor()
                + $x.log10().ceil()
                + $x.sin().asin().tanh()
                + $x.cos().acos().sinh()
                + $x.tan().atan().cosh()
                + $x.ln().trunc()
                + $x.round()
                + $x.round_ties_even()
                + $x.powi(3)
                + $x.powf(1.5).atan2(2.0).hypot(1.0).copysign(-1.0).mul_add(2.0, 1.0)
        };
    }
    for (ours, x) in mixed!(x).to_vec()?.into_iter().zip([0.3f64, 0.75]) {
        assert!((ours - mixed!(x)).abs() < 1e-13, "{ours}");
    }
    let many = Array::full(x.stream(), 3000, bf16::ONE)?;
    assert_eq!(
        (many.sum()?, (&many / bf16::from_f32(4.0)).sqrt().mean()?),
        (bf16::from_f32(3000.0), bf16::from_f32(0.5))
    );
    Ok(())
}

#[test]
fn short_floats_go_through_functions_that_branch() -> Result<()> {
    fn check<T: Real>() -> Result<()> {
        let x = Array::from_vec(&stream(), vec![-2.5f32, 0.0, 4.0])?.cast::<T>().eval()?;
        let [zero, three] = [0.0f32, 3.0].map(Scalar::cast::<T>);
        let results = [x.maximum(zero), x.minimum(&x), x.abs(), x.sign(), x.modulo(three)];
        assert_eq!(
            results.map(|result| result.cast::<f32>().to_vec().unwrap()),
            [[0., 0., 4.], [-2.5, 0., 4.], [2.5, 0., 4.], [-1., 0., 1.], [0.5, 0., 1.]]
        );
        assert!(x.maximum(zero).to_vec()?[0] == zero && x.sign().to_vec()?[1] == zero);
        Ok(())
    }
    check::<f16>().and(check::<bf16>())
}

#[test]
fn ranges_and_constants() -> Result<()> {
    let stream = stream();
    assert_eq!(Array::arange(&stream, 100i8, -100, -90)?.to_vec()?, [100, 10, -80]);
    assert_eq!(Array::arange(&stream, 1.0, 0.0, 0.5)?.shape(), [0]);
    assert_eq!(Array::linspace(&stream, 0.1, 0.7, 7)?.get(-1)?, 0.7);
    assert_eq!(Array::linspace(&stream, 0.1, 0.7, 1)?.to_vec()?, [0.1]);
    let (ones, zeros) = (Array::<bool>::ones(&stream, 2)?, Array::zeros(&stream, 2)?);
    assert_eq!(Array::stack(&[&ones, &zeros], -1)?.to_vec()?, [true, false, true, false]);
    assert_eq!(Array::<u8>::eye(&stream, 2)?.slice(s![..;-1])?.to_vec()?, [0, 1, 1, 0]);
    Ok(())
}

#[test]
fn random_numbers_have_their_moments_and_the_same_bits_everywhere() -> Result<()> {
    let stream = stream();
    let (uniform, normal) =
        (Array::<f64>::uniform(&stream, 10_000, 0)?, Array::<f64>::normal(&stream, 10_000, 0)?);
    let (uniform, normal) = (uniform.to_ndarray()?, normal.to_ndarray()?);
    assert!(
        (uniform.sum() / 1e4 - 0.5).abs() < 0.01 && (uniform.var(0.0) * 12.0 - 1.0).abs() < 0.04
    );
    assert!(normal.sum().abs() < 400.0 && (normal.var(0.0) - 1.0).abs() < 0.05);
    assert!((normal.powi(4).sum() / 1e4 - 3.0).abs() < 0.3);
    assert_eq!(uniform[0], (0x6627_e8d5_e169_c58d_u64 >> 11) as f64 / 2f64.powi(53));
    // As the virtual GPU gives them.
    assert_eq!(normal.iter().fold(0, |all, x| all ^ x.to_bits()), 9180611211627264869);
    Ok(())
}

#[test]
fn printing_fetches_only_the_edges() -> Result<()> {
    let huge = Array::from_vec(&stream(), vec![1.0f32 / 3.0])?.broadcast(1usize << 50)?;
    assert_eq!(format!("{huge:.2}"), "[0.33 0.33 0.33 ... 0.33 0.33 0.33]");
    assert_eq!(format!("{:#.1}", huge.slice(s![..1001])?).matches("0.3").count(), 1001);
    Ok(())
}
