//! Turns a heap of flights into a table of departures for each airport (a graph in CSR form), and
//! finds the airport whose flights go furthest in all. The data stays on the device throughout.

use warpglass::algo::{ArgMax, Ascending, Function, Sum, Transform};
use warpglass::algo::{exclusive_scan, histogram, reduce, segmented_reduce, sort_pairs};
use warpglass::{Device, DeviceType, Result, device};

const AIRPORTS: u32 = 500;
const FLIGHTS: usize = 50_000;

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
#[repr(C)]
struct Flight {
    to: u32,
    kilometres: u32,
}

#[device]
fn length(flight: &Flight) -> u32 {
    flight.kilometres
}

fn main() -> Result<()> {
    let device = Device::new()?;
    println!("device: {device}");
    let stream = device.stream();

    let mut state = 1u64;
    let mut below = |bound: u32| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as u32 % bound
    };
    let flight = |_| (below(AIRPORTS), Flight { to: below(AIRPORTS), kilometres: below(9000) });
    let all: Vec<(u32, Flight)> = (0..FLIGHTS).map(flight).collect();
    let mut origins = stream.upload(&all.iter().map(|(from, _)| *from).collect::<Vec<_>>())?;
    let mut flights = stream.upload(&all.iter().map(|(_, flight)| *flight).collect::<Vec<_>>())?;

    // Bring each airport's flights together. The sort is stable, so they keep their order.
    sort_pairs(&stream, &mut origins, &mut flights, Ascending)?;
    // Count them, with an empty bin at the end, and scan the counts into where each list starts.
    let mut starts = stream.alloc::<u32>(AIRPORTS as usize + 1)?;
    histogram(&stream, &origins, 0..=AIRPORTS, &mut starts)?;
    exclusive_scan(&stream, &mut starts, 0, Sum)?;

    let length = Function::of::<length>();
    let mut totals = stream.alloc(AIRPORTS as usize)?;
    segmented_reduce(&stream, &flights, &starts, Transform(&length, Sum), &mut totals)?;
    let hub = reduce(&stream, &totals, ArgMax)?;

    // The same on the host.
    let (starts, flights) = (stream.download(&starts)?, stream.download(&flights)?);
    let departures =
        |airport: usize| &flights[starts[airport] as usize..starts[airport + 1] as usize];
    let total =
        |airport| departures(airport).iter().map(|it| u64::from(it.kilometres)).sum::<u64>();
    for airport in 0..AIRPORTS as usize {
        let expected = all.iter().filter(|(from, _)| *from as usize == airport);
        assert!(departures(airport).iter().eq(expected.map(|(_, flight)| flight)));
        assert!(total(airport) <= hub.value);
    }
    assert_eq!(total(hub.index), hub.value);
    println!(
        "{FLIGHTS} flights from {AIRPORTS} airports: number {} has {} that go {} km, and the host agrees",
        hub.index,
        departures(hub.index).len(),
        hub.value
    );
    Ok(())
}
