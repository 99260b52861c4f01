//! What `record.py` wrote down of NumPy 2.4.

use serde_json::Value;
use warpglass::array::{Array, Element, Saved};
use warpglass::{Result, Stream, f16};

use crate::cases::stream;

/// Each record, with its array as NumPy saved it.
fn records(with: &str) -> Vec<(Value, Saved, Vec<u8>)> {
    let records =
        include_str!("answers.jsonl").lines().map(|line| serde_json::from_str(line).unwrap());
    let open = |record: Value| {
        let hex = record["npy"].as_str().unwrap();
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let (bytes, file) = (
            Vec::from_iter((0..hex.len()).step_by(2).map(byte)),
            tempfile::NamedTempFile::new().unwrap(),
        );
        std::fs::write(&file, &bytes).unwrap();
        (record, Saved::open_npy(&file).unwrap(), bytes)
    };
    let records: Vec<_> =
        records.filter(|record: &Value| record.get(with).is_some()).map(open).collect();
    assert!(!records.is_empty());
    records
}

/// As `str`, as `repr`, and saved again.
fn forms<T: Element>(stream: &Stream, saved: &Saved) -> (String, String, Vec<u8>) {
    let (array, file) = (saved.load::<T>(stream).unwrap(), tempfile::NamedTempFile::new().unwrap());
    array.save_npy(&file).unwrap();
    (array.to_string(), format!("{array:?}"), std::fs::read(file.path()).unwrap())
}

#[test]
fn arrays_load_print_and_save_as_numpys_do() {
    let stream = stream();
    for (record, saved, original) in records("str") {
        macro_rules! by_type {
            ($($ty:ident)*) => { match saved.element_type() {
                $(stringify!($ty) => forms::<$ty>(&stream, &saved),)*
                other => panic!("{other}"),
            } };
        }
        let (text, repr, bytes) = by_type!(bool i8 i16 i64 u8 u16 u64 f16 f32 f64);
        assert_eq!(text, record["str"]);
        if let Some(expected) = record.get("repr") {
            assert_eq!(repr, *expected);
            // NumPy may leave more room in its header.
            let words =
                |bytes: &[u8]| Vec::from_iter(bytes[10..].iter().copied().filter(|&it| it != b' '));
            assert_eq!(words(&bytes), words(&original), "{repr}");
        }
    }
}

fn compute(name: &str, x: &Array<f64>) -> Result<Array<f64>> {
    let alone = |value: f64| Array::from_slice(x.stream(), (), &[value]);
    match name {
        "sum" => alone(x.sum()?),
        "max" => alone(x.max()?),
        "mean" => alone(x.mean()?),
        "argmin" => alone(x.argmin()? as f64),
        "sum 0" => x.sum_axis(0),
        "product -1" => x.product_axis(-1),
        "mean 0" => x.mean_axis(0),
        "min 1" => x.min_axis(1),
        "argmax 1" => x.argmax_axis(1)?.cast().eval(),
        "std 0" => x.std_axis(0, 1),
        "any 0" => x.greater(2.0).any_axis(0)?.cast().eval(),
        "all" => alone(x.greater(-9.0).all()?.into()),
        "cumsum 1" => x.cumsum(1),
        "sort 1" => x.sort(1),
        "argsort 1" => x.argsort(1)?.cast().eval(),
        "maximum" => x.maximum(1.0).eval(),
        "sign" => x.sign().eval(),
        "floor_div" => x.floor_div(-2.0).eval(),
        "modulo" => x.modulo(-2.0).eval(),
        "bool" => x.cast::<bool>().cast().eval(),
        "mask" => x.mask(x.greater(0.0)),
        "gram" => x.matmul(x.t()),
        _ => panic!("{name}"),
    }
}

#[test]
fn nans_empty_axes_and_no_axes_give_numpys_answers() {
    let stream = stream();
    for (record, saved, _) in records("answers") {
        let x = saved.load(&stream).unwrap();
        for (name, answer) in record["answers"].as_object().unwrap() {
            let theirs: Option<(Vec<usize>, Vec<String>)> =
                serde_json::from_value(answer.clone()).unwrap();
            match (compute(name, &x), theirs) {
                (Ok(ours), Some((shape, values))) => {
                    assert_eq!(ours.shape(), shape, "{name} of {x:?}");
                    for (a, b) in ours.to_vec().unwrap().into_iter().zip(values) {
                        let b: f64 = b.parse().unwrap();
                        let is_same = a == b || (a - b).abs() < 1e-14 || a.is_nan() && b.is_nan();
                        assert!(is_same, "{name} of {x:?} is {ours:?}, not {answer}");
                    }
                }
                (Err(error), None) => assert_eq!(error.kind(), warpglass::ErrorKind::InvalidUse),
                (ours, theirs) => panic!("{name} of {x:?} is {ours:?}, not {theirs:?}"),
            }
        }
    }
}
