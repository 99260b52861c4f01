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
