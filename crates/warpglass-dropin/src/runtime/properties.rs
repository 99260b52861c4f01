//! `cudaDeviceProp`, which is the device's attributes laid out as a struct.

use warpglass_vm::profile;

use crate::api::attributes::device_attribute;
use crate::api::device::UUID;

/// A run of fields, each given by the number of its attribute.
enum Fields {
    Ints(&'static [i32]),
    Sizes(&'static [i32]),
    /// An `int` that version 13 has dropped.
    Until12(i32),
    /// `int`s that version 13 has added.
    Since13(&'static [i32]),
}

use Fields::{Ints, Since13, Sizes, Until12};

/// All that follows `totalGlobalMem`, but for the reserved words at the end.
#[rustfmt::skip]
const FIELDS: &[Fields] = &[
    Sizes(&[8]), Ints(&[12, 10]), Sizes(&[11]),
    // The limits of a block and a grid.
    Ints(&[1, 2, 3, 4, 5, 6, 7]),
    Until12(13), Sizes(&[9]), Ints(&[75, 76]), Sizes(&[14, 51]),
    Until12(15), Ints(&[16]), Until12(17), Ints(&[18, 19]), Until12(20),
    // The limits of textures.
    Ints(&[21, 77]), Until12(69),
    Ints(&[22, 23, 73, 74, 70, 71, 72, 45, 46, 24, 25, 26, 47, 48, 49, 52, 42, 43, 27, 28, 29, 53, 54]),
    // The limits of surfaces.
    Ints(&[55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68]), Sizes(&[30]),
    // From `concurrentKernels`.
    Ints(&[31, 32, 33, 34, 50, 35, 40, 41]), Until12(36), Ints(&[37, 38, 108, 39, 78, 79, 80]),
    // From `sharedMemPerMultiprocessor`.
    Sizes(&[81]), Ints(&[82, 83, 84, 85, 86]), Until12(87), Ints(&[88, 89, 90, 91, 95]), Until12(96),
    // From `sharedMemPerBlockOptin`.
    Sizes(&[97]), Ints(&[100, 101, 106, 109]), Sizes(&[111]),
    // From `hostRegisterSupported`.
    Ints(&[99, 112, 113, 114, 115, 116, 117, 118, 119, 121, 125, 120, 129]),
    Since13(&[130, 131, 133, 134, 139, 140, 143]),
];

/// The bytes of the struct in this major version, up to its reserved words.
pub fn device_properties(major: u32) -> Vec<u8> {
    let mut bytes = Vec::from(profile::NAME);
    bytes.resize(256, 0);
    bytes.extend(UUID);
    // The identifier that only Windows has, its mask and padding.
    bytes.extend([0; 16]);
    bytes.extend(profile::MEMORY.to_le_bytes());
    for fields in FIELDS {
        let (attributes, width) = match (fields, major) {
            (Ints(attributes), _) | (Since13(attributes), 13) => (*attributes, 4),
            (Sizes(attributes), _) => (*attributes, 8),
            (Until12(attribute), 12) => (std::slice::from_ref(attribute), 4),
            _ => continue,
        };
        bytes.resize(bytes.len().next_multiple_of(width), 0);
        for &attribute in attributes {
            let value = i64::from(device_attribute(attribute).unwrap_or(0));
            bytes.extend(&value.to_le_bytes()[..width]);
        }
    }

    bytes
}
