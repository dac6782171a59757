//! The lab's capture file: raw IP with the TLS secrets embedded, which Wireshark decrypts unaided.

use pcap_file::{
    DataLink, Endianness,
    pcapng::{
        PcapNgWriter,
        blocks::{
            enhanced_packet::EnhancedPacketBlock,
            interface_description::InterfaceDescriptionBlock,
            opt_common::CommonOption,
            section_header::{SectionHeaderBlock, SectionHeaderOption},
            unknown::UnknownBlock,
        },
    },
};

use super::link::TappedPacket;
use crate::{
    base::error::{Error, Result},
    capture::{DECRYPTION_SECRETS, TLS_KEY_LOG},
};

/// `frames` are timed from the Unix epoch. `comment` says how they were made.
pub(super) fn write<'a>(frames: impl Iterator<Item = &'a TappedPacket>, keys: &str, comment: &str) -> Result<Vec<u8>> {
    let application = concat!("certflight ", env!("CARGO_PKG_VERSION"));
    let section = SectionHeaderBlock {
        endianness: Endianness::Little,
        options: vec![
            SectionHeaderOption::UserApplication(application.into()),
            SectionHeaderOption::Common(CommonOption::Comment(comment.into())),
        ],
        ..Default::default()
    };
    let write = || {
        let mut writer = PcapNgWriter::with_section_header(Vec::new(), section)?;
        writer.write_pcapng_block(InterfaceDescriptionBlock {
            linktype: DataLink::RAW,
            snaplen: 0,
            options: vec![],
        })?;
        if !keys.is_empty() {
            let body = [&TLS_KEY_LOG.to_le_bytes(), &(keys.len() as u32).to_le_bytes(), keys.as_bytes()].concat();
            writer.write_pcapng_block(UnknownBlock::new(DECRYPTION_SECRETS, body.len() as u32, &body))?;
        }
        for frame in frames {
            writer.write_pcapng_block(EnhancedPacketBlock {
                interface_id: 0,
                timestamp: frame.at.into(),
                original_len: frame.packet.len() as u32,
                data: (&*frame.packet).into(),
                options: Vec::new(),
            })?;
        }
        Ok(writer.into_inner())
    };
    write().map_err(|cause: pcap_file::pcapng::PcapNgWriteError| Error::input(cause).at("the capture"))
}
