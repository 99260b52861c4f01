use warpglass::algo::{Ascending, Descending, lower_bound, upper_bound};
use warpglass::bf16;

use crate::cases::{Reach, check};
use crate::values::{Affine, Arithmetic, Record};

fn numbers<T: Arithmetic>(reach: Reach) {
    check(reach, |case| {
        let (needles, mut sorted) = (case.values::<T>(), case.values::<T>());
        sorted.extend(needles.iter().step_by(3));
        sorted.truncate(case.noise.below(sorted.len() + 1) * 2);
        sorted.sort_by(T::order);
        let (wanted, (mut positions, _)) = (case.upload(&needles)?, case.output(case.len)?);
        let each =
            |find: &dyn Fn(&T) -> usize| needles.iter().map(|x| find(x) as u32).collect::<Vec<_>>();

        lower_bound(
            &case.stream.clone(),
            case.upload(&sorted)?.read(),
            wanted.read(),
            Ascending,
            positions.write(),
        )?;
        positions.expect(&each(&|needle| sorted.partition_point(|x| x.order(needle).is_lt())))?;
        sorted.reverse();
        upper_bound(
            &case.stream.clone(),
            case.upload(&sorted)?.read(),
            wanted.read(),
            Descending,
            positions.write(),
        )?;
        positions.expect(&each(&|needle| sorted.partition_point(|x| x.order(needle).is_ge())))
    });
}

for_types!(numbers: numbers(Reach::Tiny): i8, u128, bf16, f64);
for_types!(tuned_numbers: numbers(Reach::Every): u32);

#[test]
fn structs_are_found_by_a_function() {
    check(Reach::Tiny, |case| {
        let (needles, mut sorted) = (case.values::<Affine>(), case.values::<Affine>());
        sorted.sort_by_key(Affine::key);
        let (haystack, wanted, (mut positions, _)) =
            (case.upload(&sorted)?, case.upload(&needles)?, case.output(case.len)?);
        upper_bound(
            &case.stream,
            haystack.read(),
            wanted.read(),
            &Affine::before(),
            positions.write(),
        )?;
        let find = |needle: &Affine| sorted.partition_point(|x| x.key() <= needle.key());
        positions.expect(&needles.iter().map(find).collect::<Vec<usize>>())
    });
}
