// What the driver must know of a SPIR-V module: its capabilities, and each entry's parameters and needs.
#pragma once
#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

struct Type {
    enum { VALUE, POINTER, IMAGE } kind = VALUE;
    size_t size = 0, alignment = 1;
};

struct Interface {
    std::string name;
    std::vector<Type> parameters;
    std::array<uint32_t, 3> group{};
    size_t shared_bytes = 0;
};

class Reflection {
public:
    enum Capability { FLOAT64 = 10, INT64_ATOMICS = 12, IMAGES = 13, FLOAT32_ADD = 6033, FLOAT64_ADD = 6034 };
    std::set<uint32_t> capabilities;
    std::map<uint32_t, Interface> entries;
    bool has_barriers = false;

    // The module must be valid.
    explicit Reflection(std::span<const uint32_t> words) {
        for (size_t at = 5; at < words.size(); at += words[at] >> 16)
            read(words[at] & 0xffff, words.subspan(at + 1, (words[at] >> 16) - 1));
    }

private:
    enum Code {
        ENTRY_POINT = 15, EXECUTION_MODE = 16, CAPABILITY = 17, INT = 21, FLOAT = 22, VECTOR = 23, IMAGE = 25,
        ARRAY = 28, STRUCT = 30, POINTER = 32, CONSTANT = 43, FUNCTION = 54, PARAMETER = 55, VARIABLE = 59,
        BARRIER = 224,
    };
    enum { LOCAL_SIZE = 17 };
    enum { WORKGROUP_STORAGE = 4, FUNCTION_STORAGE = 7 };

    std::map<uint32_t, Type> types, pointees;
    std::map<uint32_t, uint32_t> constants;
    // From SPIR-V 1.4, an entry lists every global variable that it uses.
    std::multimap<uint32_t, Interface*> users;
    Interface* current = nullptr;

    void read(uint32_t code, std::span<const uint32_t> operands) {
        switch (code) {
            case CAPABILITY: capabilities.insert(operands[0]); break;
            case ENTRY_POINT: read_entry(entries[operands[1]], operands.subspan(2)); break;
            case EXECUTION_MODE: read_mode(entries.at(operands[0]), operands.subspan(1)); break;
            case INT: case FLOAT: types[operands[0]] = {Type::VALUE, operands[1] / 8, operands[1] / 8}; break;
            case VECTOR: types[operands[0]] = repeated(types[operands[1]], operands[2]); break;
            case ARRAY: types[operands[0]] = repeated(types[operands[1]], constants[operands[2]]); break;
            case STRUCT: types[operands[0]] = structure(operands.subspan(1)); break;
            case IMAGE: types[operands[0]] = {Type::IMAGE, 8, 8}; break;
            case POINTER:
                pointees[operands[0]] = types[operands[2]];
                // A struct is passed by value as a pointer to the function's own storage.
                types[operands[0]] = operands[1] == FUNCTION_STORAGE ? types[operands[2]] : Type{Type::POINTER, 8, 8};
                break;
            case CONSTANT: constants[operands[1]] = operands[2]; break;
            case VARIABLE:
                if (operands[2] != WORKGROUP_STORAGE) break;
                for (auto [user, end] = users.equal_range(operands[1]); user != end; ++user)
                    user->second->shared_bytes += pointees[operands[0]].size;
                break;
            case FUNCTION: current = entries.contains(operands[1]) ? &entries[operands[1]] : nullptr; break;
            case PARAMETER: if (current) current->parameters.push_back(types[operands[0]]); break;
            case BARRIER: has_barriers = true; break;
        }
    }

    void read_entry(Interface& entry, std::span<const uint32_t> operands) {
        entry.name = (const char*)operands.data();
        for (uint32_t variable : operands.subspan(entry.name.size() / 4 + 1)) users.emplace(variable, &entry);
    }

    static void read_mode(Interface& entry, std::span<const uint32_t> operands) {
        if (operands[0] == LOCAL_SIZE) entry.group = {operands[1], operands[2], operands[3]};
    }

    static Type repeated(Type element, size_t count) { return {Type::VALUE, element.size * count, element.alignment}; }

    Type structure(std::span<const uint32_t> members) {
        Type whole;
        for (uint32_t member : members) {
            const Type& type = types[member];
            whole.size += -whole.size % type.alignment + type.size;
            whole.alignment = std::max(whole.alignment, type.alignment);
        }
        whole.size += -whole.size % whole.alignment;
        return whole;
    }
};
