"""One measurement method for every device. A device only records frames and sensors; the rest happens here."""
