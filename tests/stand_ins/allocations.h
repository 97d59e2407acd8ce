// A device's memory. A block ends at a page that cannot be touched, and so is all of a freed one: an overrun of more
// than the alignment, or a use after free, is a segmentation fault, even in a kernel.
#pragma once
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>

class Allocations {
public:
    explicit Allocations(size_t capacity, size_t alignment = 256) : capacity(capacity), alignment(alignment) {}

    // Returns null if there is no room. The block starts as garbage.
    char* allocate(size_t size) {
        if (size > room()) return nullptr;
        const size_t page = getpagesize(), usable = round_up(size, page);
        char* start = (char*)mmap(nullptr, usable + page, PROT_NONE, FLAGS, -1, 0);
        if (start == MAP_FAILED || mprotect(start, usable, PROT_READ | PROT_WRITE)) return nullptr;
        char* address = start + usable - round_up(size, alignment);
        memset(address, 0xAB, std::min<size_t>(size, 1 << 16));
        blocks[address] = {size, start, usable + page, false};
        used += size;
        return address;
    }

    // For a free in the queue's order: later calls may not name the block, but it stays until `free`.
    // Returns false unless a block starts at the address, and has been neither retired nor freed.
    bool retire(const void* address) {
        auto found = blocks.find((char*)address);
        return found != blocks.end() && !found->second.retired && (found->second.retired = true);
    }

    // Returns false unless a block starts at the address.
    bool free(const void* address) {
        auto found = blocks.extract((char*)address);
        if (!found) return false;
        const Block& block = freed.emplace_back(found.mapped());
        mmap(block.mapping, block.mapped_bytes, PROT_NONE, FLAGS | MAP_FIXED, -1, 0);
        used -= block.size;
        if (freed.size() > QUARANTINED) munmap(freed.front().mapping, freed.front().mapped_bytes), freed.pop_front();
        return true;
    }

    // Tells whether these bytes all lie in one live block.
    bool holds(const void* address, size_t size) const {
        auto after = blocks.upper_bound((char*)address);
        if (after == blocks.begin()) return false;
        const auto& [start, block] = *--after;
        const size_t offset = (char*)address - start;
        return !block.retired && offset <= block.size && size <= block.size - offset;
    }

    size_t room() const { return capacity - used; }

private:
    struct Block { size_t size; char* mapping; size_t mapped_bytes; bool retired; };
    static constexpr int FLAGS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    // This many freed blocks keep their addresses, so that a stale pointer does not land in a new block.
    static constexpr size_t QUARANTINED = 256;

    static size_t round_up(size_t size, size_t step) { return (size + step - 1) / step * step; }

    const size_t capacity, alignment;
    size_t used = 0;
    std::map<char*, Block> blocks;
    std::deque<Block> freed;
};
