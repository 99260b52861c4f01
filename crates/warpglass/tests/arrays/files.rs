//! Saved arrays come back whole, and damaged files are refused.

use std::fs;

use proptest::prelude::*;
use warpglass::ErrorKind::{BadFile, InvalidUse, Io, Unsupported};
use warpglass::array::{Array, Safetensors, Saved, save_safetensors};
use warpglass::{Result, bf16};

use crate::cases::stream;
use crate::support::{refused, seeded};

#[test]
fn safetensors_agree_with_the_formats_own_crate() -> Result<()> {
    let (stream, folder) = (stream(), tempfile::tempdir().unwrap());
    let path = folder.path().join("model");
    let weights = Array::from_slice(&stream, [2, 2], &[1.0f64, 2.0, 3.0, 4.0])?.t();
    let (flags, none) = (
        Array::from_vec(&stream, vec![true, false, true])?,
        Array::<bf16>::zeros(&stream, [0, 2])?,
    );
    save_safetensors(
        &path,
        &[("fl\"ags", &flags), ("weights", &weights), ("none", &none)],
        &[("step", "7")],
    )?;
    refused(save_safetensors(&path, &[("a", &flags), ("a", &flags)], &[]), InvalidUse, &["taken"]);
    refused(none.save_npy(&path), Unsupported, &["bf16"]);

    let bytes = fs::read(&path).unwrap();
    let theirs = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    assert_eq!(
        theirs.tensor("weights").unwrap().data(),
        &*warpglass::bytes_of(&[1.0f64, 3.0, 2.0, 4.0])
    );
    assert_eq!(Safetensors::open(&path)?.metadata()["step"], "7");
    fs::write(&path, safetensors::serialize(theirs.tensors(), None).unwrap()).unwrap();

    let file = Safetensors::open(&path)?;
    assert_eq!(Vec::from_iter(file.names()), ["fl\"ags", "none", "weights"]);
    assert_eq!(file.get("weights")?.load::<f64>(&stream)?.to_ndarray()?, weights.to_ndarray()?);
    assert_eq!(file.get("fl\"ags")?.load::<bool>(&stream)?.to_vec()?, [true, false, true]);
    assert_eq!(file.get("none")?.load::<bf16>(&stream)?.shape(), [0, 2]);
    refused(file.get("weights")?.load::<f32>(&stream), BadFile, &["holds `f64`, not `f32`"]);
    refused(file.get("bias"), BadFile, &["no tensor \"bias\"", "weights"]);
    Ok(())
}

#[test]
fn an_array_of_several_pieces_comes_back() -> Result<()> {
    let (stream, file) = (stream(), tempfile::NamedTempFile::new().unwrap());
    let values = Vec::from_iter(0..(2u64 << 20) + 5);
    Array::from_slice(&stream, values.len(), &values)?.save_npy(&file)?;
    assert!(Array::<u64>::load_npy(&stream, &file)?.to_vec()? == values);
    Ok(())
}

#[test]
fn a_damaged_npy_file_is_refused_with_the_cause() {
    let (stream, file) = (stream(), tempfile::NamedTempFile::new().unwrap());
    let load = |bytes: &[u8]| {
        fs::write(&file, bytes).unwrap();
        Array::<u8>::load_npy(&stream, &file)
    };
    let with = |descr: &str, shape: &str| {
        let text = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}\n");
        load(&[b"\x93NUMPY\x01\0", &[text.len() as u8, 0][..], text.as_bytes(), b"abc"].concat())
    };
    assert_eq!(with("'|u1'", "(3L,)").unwrap().to_vec().unwrap(), b"abc");
    refused(with("'|u1'", "(4,)"), BadFile, &["cut short"]);
    refused(with("'|u1'", "(2,)"), BadFile, &["too long"]);
    refused(with("'|u1'", "(-3,)"), BadFile, &["not a dictionary"]);
    refused(with("'|u1'", "(99999999999, 99999999999)"), BadFile, &["larger than any memory"]);
    refused(with("'|O'", "(3,)"), BadFile, &["holds `|O`"]);
    refused(with("[('a', '|u1')]", "(3,)"), BadFile, &["records"]);
    refused(load(b"PK\x03\x04"), BadFile, &["npz"]);
    refused(load(b"\x93NUMPY\x04\0"), BadFile, &["version 4.0"]);
    refused(load(b"\x93NUMPY\x01\0\x40\0{"), BadFile, &["ends within its header"]);
    refused(Saved::open_npy(file.path().join("missing")), Io, &["cannot read"]);
}

fn npy(version: u8, header: &str, data: &[u8]) -> Vec<u8> {
    let len = (header.len() as u32).to_le_bytes();
    let len = &len[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], len, header.as_bytes(), data].concat()
}

fn safetensors(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

fn holding(bytes: &[u8]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    file
}

/// As NumPy 2.4, safetensors 0.8, MLX and PyTorch wrote them. `x` is `arange(6, dtype="i4").reshape(2, 3)`.
macro_rules! sample {
    ($name:literal) => {
        holding(include_bytes!(concat!("samples/", $name)))
    };
}

#[test]
fn files_that_other_libraries_wrote_are_read() -> Result<()> {
    let (stream, python) = (stream(), Safetensors::open(sample!("python.safetensors"))?);
    for saved in [
        &Saved::open_npy(sample!("two-arrays.npy"))?,
        &Saved::open_npy(sample!("then-a-pickle.npy"))?,
        Safetensors::open(sample!("mlx.safetensors"))?.get("x")?,
        python.get("x")?,
    ] {
        let x = saved.load::<i32>(&stream)?;
        assert_eq!((x.shape(), x.to_vec()?), (&[2, 3][..], vec![0, 1, 2, 3, 4, 5]));
    }
    assert_eq!(python.get("alone")?.load::<f64>(&stream)?.get(())?, 2.5);
    assert_eq!(python.get("none")?.load::<warpglass::f16>(&stream)?.shape(), [0, 3]);
    assert_eq!(Saved::open_npy(sample!("dates.npy"))?.element_type(), "<M8[ns]");
    Ok(())
}

#[test]
fn a_file_of_another_format_is_named_as_what_it_is() {
    let pointer = holding(b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n");
    let named = |error: Result<()>, name: &str| {
        assert!(!error.as_ref().unwrap_err().to_string().contains("damaged"), "{error:?}");
        refused(error, BadFile, &[name]);
    };
    for (file, name) in [
        (sample!("numpy.npz"), "is a NumPy `.npz`"),
        (sample!("zip.pt"), "is a PyTorch `.pt`"),
        (sample!("legacy.pt"), "is a PyTorch `.pt`"),
        (pointer, "git lfs pull"),
    ] {
        named(Saved::open_npy(&file).map(drop), name);
        named(Safetensors::open(&file).map(drop), name);
        named(warpglass::table::inspect(&file).map(drop), name);
    }
    named(Saved::open_npy(sample!("mlx.safetensors")).map(drop), "`Safetensors::open`");
    named(Safetensors::open(sample!("dates.npy")).map(drop), "`Array::load_npy`");
    named(Saved::open_npy(sample!("records.npy")).map(drop), "holds records");
}

#[test]
fn headers_in_other_writers_styles_are_read() -> Result<()> {
    let stream = stream();
    for header in [
        r#"{"shape":(2,),"fortran_order":False,"descr":"<u2"}"#,
        "{'descr': '=u2', 'fortran_order': False,\n 'shape': (1L, 2L), }\r\n",
        "{'descr': 'u2', 'fortran_order': True, 'shape': (2, 1)}",
        &format!("{{'descr': '|u2', 'fortran_order': False, 'shape': (2,)}}{}", " ".repeat(99_999)),
    ] {
        let file = holding(&npy(2, header, &[1, 0, 2, 0]));
        assert_eq!(Array::<u16>::load_npy(&stream, file)?.to_vec()?, [1, 2]);
    }
    let header = r#"{"__metadata__":null,"x":{"data_offsets":[0,2],"dtype":"U8","shape":[2]},
        "z":{"data_offsets":[2,10],"dtype":"C64","shape":[]}}"#;
    let file = Safetensors::open(holding(&safetensors(header, &[7; 10])))?;
    assert!(file.metadata().is_empty() && file.get("z")?.element_type() == "C64");
    assert_eq!(file.get("x")?.load::<u8>(&stream)?.to_vec()?, [7, 7]);
    Ok(())
}

#[test]
fn hostile_headers_are_refused() {
    let with = |descr: &str, shape: &str| {
        format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}")
    };
    let nested = |open: &str, close: &str, depth| open.repeat(depth) + "1" + &close.repeat(depth);
    for header in [
        with("'<f4'", &nested("(", ")", 60)),
        with("'<f4'", &nested("{", "}", 400_000)),
        with(&nested("[", "]", 60), "()"),
        with("'é'", "()"),
        with(r"'\xe9'", "()"),
        with("'<f4'", "(0xffffffffffffffff, 0xffffffffffffffff)"),
        with("'<f4'", "(4_294_967_296, 4_294_967_296)"),
        with("'<f4'", "(0, 4294967296, 4294967296, 4294967296)"),
        with("'<f4'", &format!("({}+1.0,)", "9".repeat(400))),
        with("'<f4'", &format!("({},)", "9".repeat(900_000))),
        with("'<f4'", &format!("({})", "1,".repeat(400_000))),
    ] {
        let error = Saved::open_npy(holding(&npy(3, &header, &[]))).unwrap_err();
        assert!(error.kind() == BadFile && error.to_string().len() < 600, "{header:.80}: {error}");
    }
    refused(
        Saved::open_npy(holding(b"\x93NUMPY\x02\0\xff\xff\xff\xff")),
        BadFile,
        &["is the most"],
    );

    let with = |dtype: &str, shape: &str, offsets: &str| {
        format!(r#"{{"x":{{"dtype":"{dtype}","shape":{shape},"data_offsets":{offsets}}}}}"#)
    };
    for header in [
        with("U8", &nested("[", "]", 400_000), "[0,1]"),
        with("U8", "[4294967296,4294967296]", "[0,0]"),
        with("U8", "[0,4294967296,4294967296]", "[0,0]"),
        with("U8", "[1]", "[18446744073709551614,18446744073709551615]"),
        with("U8", "[2305843009213693951]", "[0,2305843009213693951]"),
        with(&"U".repeat(900_000), "[1]", "[0,1]"),
    ] {
        let error = Safetensors::open(holding(&safetensors(&header, &[]))).unwrap_err();
        assert!(error.kind() == BadFile && error.to_string().len() < 600, "{header:.80}: {error}");
    }
}

#[test]
fn a_file_that_is_rewritten_after_it_was_opened_is_refused() -> Result<()> {
    let header = |len| format!("{{'descr': '|u1', 'fortran_order': False, 'shape': ({len},)}}");
    let file = holding(&npy(1, &header(2), &[1, 2]));
    let saved = Saved::open_npy(&file)?;
    fs::write(&file, npy(1, &header(10), &[3; 10])).unwrap();
    refused(saved.load::<u8>(&stream()), BadFile, &["changed"]);
    Ok(())
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_damage_is_refused_or_leaves_an_array(is_npy: bool, at in 0..140usize, byte: u8, cut: bool) {
        let (stream, file) = (stream(), tempfile::NamedTempFile::new().unwrap());
        let x = Array::from_slice(&stream, [2, 3], &[1u16, 2, 3, 4, 5, 6])?;
        if is_npy { x.save_npy(&file) } else { save_safetensors(&file, &[("x", &x)], &[]) }?;
        let mut bytes = fs::read(file.path())?;
        let at = at % bytes.len();
        if cut { bytes.truncate(at) } else { bytes[at] = byte }
        fs::write(file.path(), bytes)?;
        let saved = if is_npy { Saved::open_npy(&file) } else { Safetensors::open(&file).and_then(|it| it.get("x").cloned()) };
        match saved.and_then(|saved| saved.load::<u16>(&stream)) {
            Ok(loaded) => prop_assert!(!cut && loaded.len() == 6),
            Err(error) => prop_assert_eq!(error.kind(), BadFile),
        }
    }
}
