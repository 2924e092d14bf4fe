_target_: lvngsl.encodings.NoEncoding
