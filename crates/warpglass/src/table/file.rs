//! Saving and loading: our safetensors file, and HierarchicalKV's three raw ones.

use std::path::Path;

use xxhash_rust::xxh3::Xxh3;

use super::format::{Column, Header, TENSORS, size_of_type};
use super::hash::{BUCKET_SLOTS, final_bucket};
use super::pipeline::{Job, Rows};
use super::{Batch, Eviction, Inner, Key, MAX_ROW_BYTES, Table, sweep};
use crate::algo::{Class, Number};
use crate::disk::{Input, Output, PIECE_BYTES};
use crate::{Error, ErrorKind, Result, Stream, bf16};

const DAMAGED: &str = "save it again, or restore it from a copy; the table is as it was";

/// What a saved table holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// `I64` or `U64`.
    pub key_type: String,
    /// As safetensors names it, such as `F32` or `BF16`.
    pub value_type: String,
    /// The number of keys.
    pub len: usize,
    /// The number of values in a row.
    pub dimension: usize,
    /// What its scores mean.
    pub eviction: Eviction,
}

/// The paths of HierarchicalKV's `LocalKVFile`: three arrays with no header.
#[derive(Clone, Copy, Debug)]
pub struct RawFiles<P> {
    /// Eight bytes for each entry.
    pub keys: P,
    /// A row for each entry.
    pub values: P,
    /// Eight bytes for each entry.
    pub scores: P,
}

/// Reads a saved table through, checks it, and says what it holds. It needs no device.
///
/// # Errors
/// [`Io`](ErrorKind::Io) or [`BadFile`](ErrorKind::BadFile), with the cause.
pub fn inspect(path: impl AsRef<Path>) -> Result<Summary> {
    let input = Input::open(path.as_ref())?;
    let (header, source, eviction) = open(&input)?;
    source.verify(Some(header.checksums), |_, _| {})?;
    let Header { key_type, value_type, len, dimension, .. } = header;
    Ok(Summary { key_type, value_type, len: len as usize, dimension: dimension as usize, eviction })
}

fn open(input: &Input) -> Result<(Header, Source<'_>, Eviction)> {
    let (header, columns) =
        Header::decode(&input.file, input.size).map_err(|cause| input.refuse(&cause, DAMAGED))?;
    let eviction =
        Eviction::named(&header.eviction).filter(|_| columns[2].stride <= MAX_ROW_BYTES as u64);
    let eviction = eviction
        .ok_or_else(|| input.refuse("no table has its eviction or its size of row", DAMAGED))?;
    let source = Source { columns: columns.map(|column| (input, column)), len: header.len };
    Ok((header, source, eviction))
}

/// The keys, the scores and the rows of `len` entries.
struct Source<'a> {
    columns: [(&'a Input, Column); 3],
    len: u64,
}

impl Source<'_> {
    fn piece_len(&self) -> usize {
        piece_len(self.columns[2].1.stride).min(self.len as usize).max(1)
    }

    /// Gives `visit` one piece after another, and then checks them against their checksums.
    fn read(
        &self,
        checksums: Option<[u64; 3]>,
        mut visit: impl FnMut(&[Vec<u8>; 3]) -> Result<()>,
    ) -> Result<()> {
        let (mut pieces, mut hashers) = <([Vec<u8>; 3], [Xxh3; 3])>::default();
        for first in (0..self.len).step_by(self.piece_len()) {
            let count = self.piece_len().min((self.len - first) as usize);
            for (((input, column), piece), hasher) in
                self.columns.iter().zip(&mut pieces).zip(&mut hashers)
            {
                piece.resize(count * column.stride as usize, 0);
                input.read(column.start + first * column.stride, piece)?;
                hasher.update(piece);
            }
            visit(&pieces)?;
        }
        match (0..3)
            .find(|&index| checksums.is_some_and(|sums| sums[index] != hashers[index].digest()))
        {
            Some(index) => Err(self.columns[index]
                .0
                .refuse(&format!("its {} do not match their checksum", TENSORS[index]), DAMAGED)),
            None => Ok(()),
        }
    }

    /// The same, for each key and its score.
    fn verify(&self, checksums: Option<[u64; 3]>, mut visit: impl FnMut(u64, u64)) -> Result<()> {
        self.read(checksums, |[keys, scores, _]| {
            let pairs = keys.as_chunks().0.iter().zip(scores.as_chunks().0);
            pairs.for_each(|(&key, &score)| {
                visit(u64::from_le_bytes(key), u64::from_le_bytes(score))
            });
            Ok(())
        })
    }
}

/// As safetensors names it.
fn type_name<T: Number>() -> String {
    let letters = match T::CLASS {
        Class::Float if std::any::TypeId::of::<T>() == std::any::TypeId::of::<bf16>() => "BF",
        Class::Float => "F",
        Class::Signed => "I",
        Class::Unsigned => "U",
    };
    format!("{letters}{}", 8 * size_of::<T>())
}

impl<K: Key, V: Number> Table<K, V> {
    /// Writes the table as a safetensors file, 16 MiB at a time. It blocks, and other threads' writes
    /// wait for it. The file replaces any old one only once it is whole and on the disk.
    ///
    /// # Errors
    /// [`Io`](ErrorKind::Io), with any old file as it was; or if the values have 128 bits, for which
    /// safetensors has no type.
    pub fn save(&self, stream: &Stream, path: impl AsRef<Path>) -> Result<()> {
        let value_type = type_name::<V>();
        if size_of_type(&value_type).is_none() {
            let message = "a safetensors file cannot hold integers of 128 bits";
            return Err(Error::new(ErrorKind::Unsupported, message).with_help("use `export_raw`"));
        }
        let inner = self.read_lock(stream)?;
        let [len, clock, epoch] = inner.counters(stream)?;
        let mut header = Header {
            key_type: type_name::<K>(),
            value_type,
            len,
            dimension: self.dimension() as u64,
            eviction: self.options.eviction.name().into(),
            clock,
            epoch: epoch as u32,
            checksums: [0; 3],
        };
        let output = Output::create(path.as_ref())?;
        header.checksums = self.write_columns(
            stream,
            &inner,
            header.encode().1.map(|column| (&output, column.start)),
        )?;
        drop(inner);
        output.write(0, &header.encode().0)?;
        Output::commit([output])
    }

    /// Replaces all of the table's entries, its clock and its epoch with those of a saved one. It blocks.
    ///
    /// The file is read twice: to check it, and to load it. It must come from a table with the same
    /// types, dimension and eviction, and all of its keys must fit. They always do if
    /// [`max_capacity`](Self::max_capacity) is the same, or a multiple of it.
    ///
    /// # Errors
    /// [`BadFile`](ErrorKind::BadFile), [`Io`](ErrorKind::Io) or [`OutOfMemory`](ErrorKind::OutOfMemory),
    /// with the table as it was. Only if the second reading fails is it left empty, as the error then says.
    pub fn load(&self, stream: &Stream, path: impl AsRef<Path>) -> Result<()> {
        let input = Input::open(path.as_ref())?;
        let (header, source, eviction) = open(&input)?;
        for (what, saved, own) in [
            ("key type", header.key_type, type_name::<K>()),
            ("value type", header.value_type, type_name::<V>()),
            ("dimension", header.dimension.to_string(), self.dimension().to_string()),
            ("eviction", format!("{eviction:?}"), format!("{:?}", self.options.eviction)),
        ] {
            if saved != own {
                let cause = format!("its {what} is {saved}, but the table's is {own}");
                return Err(input.refuse(
                    &cause,
                    "make the table to match; `table::inspect` says what a file holds",
                ));
            }
        }
        self.replace(
            stream,
            &source,
            Some(header.checksums),
            Some([header.clock, header.epoch.into()]),
        )
    }

    /// Writes HierarchicalKV's three files. It is as [`save`](Self::save), but they take the place of
    /// any old ones one after another, once all three are whole.
    ///
    /// # Errors
    /// [`Io`](ErrorKind::Io).
    pub fn export_raw(&self, stream: &Stream, files: RawFiles<impl AsRef<Path>>) -> Result<()> {
        let create = |path: &dyn AsRef<Path>| Output::create(path.as_ref());
        let outputs = [create(&files.keys)?, create(&files.scores)?, create(&files.values)?];
        if !Output::are_distinct(&outputs) {
            return Err(self
                .check("export_raw", 0)?
                .invalid("was given one path twice".into(), "name three files"));
        }
        self.write_columns(
            stream,
            &*self.read_lock(stream)?,
            outputs.each_ref().map(|output| (output, 0)),
        )?;
        Output::commit(outputs)
    }

    /// As [`load`](Self::load), from HierarchicalKV's three files. They have no checksum or types, so only
    /// their sizes are checked. The clock and the epoch go on from the highest score.
    ///
    /// HierarchicalKV has another hash, so the keys of a full table need a larger one here; twice their
    /// number is enough.
    ///
    /// # Errors
    /// As for `load`.
    pub fn import_raw(&self, stream: &Stream, files: RawFiles<impl AsRef<Path>>) -> Result<()> {
        let open = |path: &dyn AsRef<Path>| Input::open(path.as_ref());
        let inputs = [open(&files.keys)?, open(&files.scores)?, open(&files.values)?];
        let (len, strides) =
            (inputs[0].size / 8, [8, 8, (self.dimension() * size_of::<V>()) as u64]);
        let columns =
            [0, 1, 2].map(|index| (&inputs[index], Column { start: 0, stride: strides[index] }));
        for (input, Column { stride, .. }) in columns {
            if Some(input.size) != len.checked_mul(stride) {
                let cause =
                    format!("it has {} bytes, and not {stride} for each of {len} keys", input.size);
                return Err(input.refuse(
                    &cause,
                    "check the table's dimension and types, and that the files belong together",
                ));
            }
        }
        self.replace(stream, &Source { columns, len }, None, None)
    }

    /// Writes the keys, the scores and the rows at these places, and gives their checksums.
    fn write_columns(
        &self,
        stream: &Stream,
        inner: &Inner<V>,
        mut places: [(&Output, u64); 3],
    ) -> Result<[u64; 3]> {
        let row_bytes = self.dimension() * size_of::<V>();
        let mut entries =
            self.entries(stream, piece_len(row_bytes as u64).min(inner.store.slots()))?;
        let (mut cursor, mut hashers, mut piece) = (Some(0), <[Xxh3; 3]>::default(), Vec::new());
        while let Some(from) = cursor {
            cursor = self.export_from(stream, &inner.store, &sweep::ALL, from, &mut entries)?;
            let len = entries.len(stream)?;
            let columns = [
                (entries.keys().cast()?, 8),
                (entries.scores().cast()?, 8),
                (entries.values().cast()?, row_bytes),
            ];
            for (((column, stride), (output, offset)), hasher) in
                columns.into_iter().zip(&mut places).zip(&mut hashers)
            {
                piece.resize(len * stride, 0u8);
                stream.read(column.slice(..len * stride)?, &mut piece)?;
                output.write(*offset, &piece)?;
                hasher.update(&piece);
                *offset += piece.len() as u64;
            }
        }
        Ok(hashers.map(|hasher| hasher.digest()))
    }

    /// `time` is the clock and the epoch, if they are known.
    fn replace(
        &self,
        stream: &Stream,
        source: &Source<'_>,
        checksums: Option<[u64; 3]>,
        time: Option<[u64; 2]>,
    ) -> Result<()> {
        let buckets = self.options.final_buckets();
        let (mut loads, mut highest) = (vec![0u32; buckets as usize], 0);
        source.verify(checksums, |key, score| {
            let load = &mut loads[final_bucket(key, buckets)];
            (*load, highest) = (load.saturating_add(1), score.max(highest));
        })?;
        let fits = |&shift: &u32| {
            loads
                .chunks(1 << shift)
                .all(|all| all.iter().map(|&load| load as usize).sum::<usize>() <= BUCKET_SLOTS)
        };
        let Some(shift) = (0..=self.options.shift_for(2 * source.len as usize)).rfind(fits) else {
            let cause = format!(
                "its {} keys do not all fit in the buckets of a table of {} slots",
                source.len,
                self.max_capacity()
            );
            return Err(source.columns[0].0.refuse(&cause, "give the table the maximum capacity that it was saved with, or twice the number of keys"));
        };
        let [clock, epoch] = time.unwrap_or(match self.options.eviction {
            Eviction::Lru => [highest.min(1 << 63), 0],
            Eviction::EpochLru | Eviction::EpochLfu => [highest & 0xffff_ffff, highest >> 32],
            _ => [0, 0],
        });

        let inner = &mut *self.write_lock(stream)?;
        // A stream that captures a graph is refused here.
        stream.synchronize()?;
        self.grow(stream, &mut inner.store, shift)?;
        let most = source.piece_len();
        let mut staged = [
            stream.alloc(8 * most)?,
            stream.alloc(8 * most)?,
            stream.alloc(most * source.columns[2].1.stride as usize)?,
        ];
        let job = Job { name: "load", inserts: true, scoring: Some(Eviction::Custom) };
        // Any lack of memory or of a compiler is to show while the table is whole.
        self.prepare(stream, inner, job, most, &Rows::Replace(staged[2].as_slice().cast()?))?;
        inner.clear(stream)?;
        inner.most_keys = source.len as usize;
        let loaded = source.read(checksums, |pieces| {
            for (piece, staged) in pieces.iter().zip(&mut staged) {
                stream.write(piece, staged.slice_mut(..piece.len())?)?;
            }
            let column = |index: usize| staged[index].slice(..pieces[index].len());
            let batch = Batch::new(column(0)?.cast::<K>()?).scores(column(1)?.cast()?);
            self.submit(stream, inner, job, batch, Rows::Replace(column(2)?.cast()?))
        });
        if let Err(error) = loaded {
            inner.clear(stream)?;
            return Err(error.with_help("it passed its check just before; the table is now empty"));
        }
        stream.write(&[clock, epoch], inner.counters.slice_mut(1..)?)
    }
}

/// How many entries to move at once.
fn piece_len(row_bytes: u64) -> usize {
    (PIECE_BYTES as u64 / row_bytes.saturating_add(16)).max(1) as usize
}
