load ../support/helpers

@test "descriptors and memory stay flat over 100,000 payloads" {
    driver soak
}
