//! The one device.

use warpglass_vm::profile;

use super::attributes::device_attribute;
use crate::boundary::{Result, entry_points, require};
use crate::code::{INVALID_DEVICE, INVALID_VALUE, NOT_SUPPORTED};
use crate::driver::{Driver, check_device};
use crate::pointer::{Out, Text};

pub const UUID: [u8; 16] = *b"WarpglassVirtual";

/// Domain, bus and device, as the attributes give them.
const PCI_ADDRESS: [u32; 3] = [0, 0, 6];

fn attribute(number: i32) -> Result<i32> {
    // No finding: a program built with newer headers may ask about newer features.
    device_attribute(number).ok_or(INVALID_VALUE.into())
}

/// Reads `[domain:]bus:device[.function]`.
fn parse_pci_address(text: &str) -> Option<[u32; 3]> {
    let fields =
        text.split('.').next()?.split(':').map(|field| u32::from_str_radix(field, 16).ok());
    match fields.collect::<Option<Vec<_>>>()?[..] {
        [bus, device] => Some([0, bus, device]),
        [domain, bus, device] => Some([domain, bus, device]),
        _ => None,
    }
}

entry_points!(
    fn cuDeviceGetCount(count: Out<i32>) {
        Driver::probe()?;
        count.set(1)
    }

    fn cuDeviceGet(device: Out<i32>, ordinal: i32) {
        Driver::lock()?;
        // No finding: some programs count the devices by asking until this fails.
        check_device(ordinal).map_err(|failure| failure.quiet())?;
        device.set(ordinal)
    }

    fn cuDeviceGetName(name: Out<u8>, room: i32, device: i32) {
        Driver::for_device(device)?;
        require(room > 0, "the buffer's length must be positive")?;
        name.set_text(room as usize, profile::NAME).map(drop)
    }

    #[also(cuDeviceGetUuid)]
    fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: i32) {
        Driver::for_device(device)?;
        uuid.set(UUID)
    }

    fn cuDeviceGetLuid(_luid: Out<u8>, _node_mask: Out<u32>, device: i32) {
        // This is the real driver's answer too: only Windows has such identifiers.
        Driver::for_device(device).and(Err(NOT_SUPPORTED.into()))
    }

    fn cuDeviceTotalMem_v2(bytes: Out<u64>, device: i32) {
        Driver::for_device(device)?;
        bytes.set(profile::MEMORY)
    }

    fn cuDeviceGetAttribute(value: Out<i32>, number: i32, device: i32) {
        Driver::for_device(device)?;
        value.set(attribute(number)?)
    }

    fn cuDeviceComputeCapability(major: Out<u32>, minor: Out<u32>, device: i32) {
        Driver::for_device(device)?;
        major.set(profile::COMPUTE_CAPABILITY.0)?;
        minor.set(profile::COMPUTE_CAPABILITY.1)
    }

    fn cuDeviceGetProperties(properties: Out<i32>, device: i32) {
        Driver::for_device(device)?;
        // The fields of `CUdevprop` are the first fourteen attributes, in order.
        properties.set_all(14, (1..).map_while(device_attribute))
    }

    fn cuDeviceGetPCIBusId(text: Out<u8>, room: i32, device: i32) {
        Driver::for_device(device)?;
        let [domain, bus, slot] = PCI_ADDRESS;
        let id = format!("{domain:04X}:{bus:02X}:{slot:02X}.0");
        text.set_text(room.max(0) as usize, &id)?;
        require(room > id.len() as i32, "the buffer must have room for 13 characters")
    }

    fn cuDeviceGetByPCIBusId(device: Out<i32>, id: Text) {
        Driver::lock()?;
        let address = parse_pci_address(&id.name()?);
        require(address.is_some(), "a PCI bus id has the form `0000:00:06.0`")?;
        if address == Some(PCI_ADDRESS) { device.set(0) } else { Err(INVALID_DEVICE.into()) }
    }

    fn cuDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) {
        Driver::for_device(device).and(check_device(peer))?;
        can.set(0)
    }

    fn cuDeviceGetP2PAttribute(_value: Out<i32>, _number: i32, _source: i32, _target: i32) {
        // A device is not its own peer, and there is no other.
        Driver::lock().and(Err(INVALID_DEVICE.into()))
    }

    fn cuDeviceGetExecAffinitySupport(supported: Out<i32>, _kind: i32, device: i32) {
        Driver::for_device(device)?;
        supported.set(0)
    }
);
