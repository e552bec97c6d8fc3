load ../support/helpers

@test "descriptors and memory stay flat over 30,000 payloads" {
    # It starts in half the time that a dynamic program takes.
    cc -static -x c -o bin/true - <<<'int main(void) { return 0; }' || rm -f bin/true
    driver soak
}
