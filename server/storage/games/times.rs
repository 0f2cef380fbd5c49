//! Reads the modification time of a file in a package.

use std::io::Read;
use std::time::SystemTime;

use jiff::Timestamp;
use zip::ExtraField;
use zip::read::ZipFile;

/// The ids of PKWARE's Unix extra field and of Info-ZIP's older one, which macOS writes. Both
/// fields start with the times of the last access and modification.
const UNIX_FIELDS: [u16; 2] = [0x000d, 0x5855];
const SECONDS_FROM_1601_TO_1970: i128 = 11_644_473_600;

/// Returns when the entry was last modified. An extra field is preferred, because it is in UTC. The
/// entry's own time has no zone, so it is read as this server's local time.
pub(super) fn modified(entry: &ZipFile<'_, impl Read>) -> Option<SystemTime> {
    let local = entry.last_modified();
    // With the top bit set, Unix's seconds lie before 1970 or after 2038.
    let is_late = local.is_some_and(|time| time.year() >= 2038);
    let from_unix = |seconds: u32| {
        if is_late {
            Timestamp::from_second(seconds.into()).ok()
        } else {
            Timestamp::from_second(seconds.cast_signed().into()).ok()
        }
    };
    let time = entry
        .extra_data_fields()
        .find_map(ntfs_time)
        .or_else(|| from_unix(entry.extra_data_fields().find_map(unix_seconds)?))
        .or_else(|| local_time(local?))?;
    time.try_into().ok()
}

fn ntfs_time(field: &ExtraField) -> Option<Timestamp> {
    let ticks = match field {
        ExtraField::Ntfs(times) if times.mtime() != 0 => i128::from(times.mtime()),
        _ => return None,
    };
    Timestamp::from_nanosecond(ticks * 100 - SECONDS_FROM_1601_TO_1970 * 1_000_000_000).ok()
}

fn unix_seconds(field: &ExtraField) -> Option<u32> {
    match field {
        ExtraField::ExtendedTimestamp(times) => times.mod_time(),
        ExtraField::Custom(field) if UNIX_FIELDS.contains(&field.header_id) => {
            let after_access_time = field.data.get(4..)?;
            let bytes = after_access_time.first_chunk::<4>()?;
            Some(u32::from_le_bytes(*bytes))
        }
        _ => None,
    }
}

fn local_time(time: zip::DateTime) -> Option<Timestamp> {
    let [month, day] = [time.month(), time.day()].map(u8::cast_signed);
    let [hour, minute, second] = [time.hour(), time.minute(), time.second()].map(u8::cast_signed);
    let year = time.year().cast_signed();
    let civil = jiff::civil::DateTime::new(year, month, day, hour, minute, second, 0).ok()?;
    jiff::tz::TimeZone::system().to_timestamp(civil).ok()
}
