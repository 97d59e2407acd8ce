// Immediate command lists and events. Nothing runs until the host waits, and then in the worst order that is allowed.
#pragma once
#include "kernels.h"
#include "queue.h"

// With STAND_IN_HANGS, the GPU is lost at its first wait for a kernel.
inline const bool hangs = !setting("STAND_IN_HANGS").empty();
inline bool has_launched = false;

// A driver allocates a kernel's local arrays when it is launched.
constexpr size_t BYTES_FOR_A_LAUNCH = 1 << 20;

using Uses = std::vector<std::shared_ptr<Placed>>;

struct CommandList : Placed {
    using Batch = std::vector<std::function<void()>>;
    Queue queue;
    bool is_in_order, computes;
    // The commands since the last barrier, which run last first.
    std::weak_ptr<Batch> open_batch;

    void add(Uses uses, std::function<void()> work) {
        std::erase(uses, nullptr);
        for (const auto& used : uses) used->require_beside(*this);
        for (const auto& used : uses) ++used->users;
        auto batch = is_in_order ? nullptr : open_batch.lock();
        if (!batch) {
            open_batch = batch = std::make_shared<Batch>();
            queue.add([batch] { std::for_each(batch->rbegin(), batch->rend(), [](auto& command) { command(); }); });
        }
        batch->push_back([=] {
            work();
            for (const auto& used : uses) --used->users;
        });
    }
};

struct EventPool : Placed {
    std::vector<bool> is_taken;
    bool is_visible;
};

struct Event : Placed {
    bool reaches_host;
    std::shared_ptr<CommandList> list;
    size_t number;
};

inline void create_list(ze_context_handle_t context, ze_device_handle_t gpu, const ze_command_queue_desc_t* description,
                        ze_command_list_handle_t* made) {
    constexpr unsigned IN_ORDER = 2;
    REQUIRE_KIND(description, COMMAND_QUEUE_DESC);
    REQUIRE(description->ordinal <= COMPUTE_GROUP && !description->index, INVALID_ARGUMENT, "there is no such queue");
    REQUIRE(api_version >= 9 || !(description->flags & IN_ORDER), INVALID_ENUMERATION,
            "the driver is too old for order");
    CommandList& list = create<CommandList>(made);
    list.place(context, gpu);
    list.is_in_order = description->flags & IN_ORDER;
    list.computes = description->ordinal == COMPUTE_GROUP;
}

inline void reset_list(ze_command_list_handle_t list) {
    REQUIRE(find<CommandList>(list)->queue.is_idle(), HANDLE_OBJECT_IN_USE, "a list is reset while it has work");
}

inline void create_event_pool(ze_context_handle_t context, const ze_event_pool_desc_t* description, uint32_t count,
                              ze_device_handle_t* gpus, ze_event_pool_handle_t* made) {
    REQUIRE_KIND(description, EVENT_POOL_DESC);
    EventPool& pool = create<EventPool>(made);
    pool.place(context, count == 1 ? gpus[0] : nullptr);
    pool.is_taken.resize(description->count);
    pool.is_visible = description->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
}

inline void create_event(ze_event_pool_handle_t handle, const ze_event_desc_t* description, ze_event_handle_t* made) {
    REQUIRE_KIND(description, EVENT_DESC);
    const auto pool = find<EventPool>(handle);
    const uint32_t index = description->index;
    REQUIRE(index < pool->is_taken.size() && !pool->is_taken[index], INVALID_ARGUMENT, "a pool has no such free event");
    pool->is_taken[index] = true;
    Event& event = create<Event>(made);
    event.place(pool->context, pool->gpu);
    event.reaches_host = pool->is_visible && description->signal & ZE_EVENT_SCOPE_FLAG_HOST;
}

inline void wait_for_event(ze_event_handle_t handle, uint64_t) {
    const auto event = find<Event>(handle);
    REQUIRE(event->reaches_host, INVALID_SYNCHRONIZATION_OBJECT, "the host waits for an event that it cannot see");
    REQUIRE(event->list, INVALID_SYNCHRONIZATION_OBJECT, "the host waits for an event that nothing will signal");
    REQUIRE(!hangs || !has_launched, DEVICE_LOST, nullptr);
    event->list->queue.finish_through(event->number);
}

inline void reset_event(ze_event_handle_t handle) {
    const auto event = find<Event>(handle);
    REQUIRE(!event->users, INVALID_SYNCHRONIZATION_OBJECT, "an event is reset before it is signalled");
    event->list = nullptr;
}

inline void wait_for_gpu(ze_device_handle_t gpu) {
    REQUIRE(api_version >= 14, UNSUPPORTED_FEATURE, "the driver is too old to wait for a whole GPU");
    for (const auto& [handle, object] : objects)
        if (auto* list = dynamic_cast<CommandList*>(object.get()); list && list->gpu == gpu) list->queue.finish();
}

inline void require_no_events(ze_event_handle_t signal, uint32_t awaited) {
    REQUIRE(!signal && !awaited, UNSUPPORTED_FEATURE, "in this driver only a barrier signals, and nothing awaits");
}

inline void append_barrier(ze_command_list_handle_t handle, ze_event_handle_t signal, uint32_t awaited,
                           ze_event_handle_t*) {
    require_no_events(nullptr, awaited);
    const auto list = find<CommandList>(handle);
    list->open_batch.reset();
    if (!signal) return;
    const auto event = find<Event>(signal);
    REQUIRE(!event->list, INVALID_SYNCHRONIZATION_OBJECT, "an event is used again before it is reset");
    list->add({event}, [] {});
    list->open_batch.reset();
    event->list = list;
    event->number = list->queue.latest();
}

inline void append_copy(ze_command_list_handle_t list, void* to, const void* from, size_t size,
                        ze_event_handle_t signal, uint32_t awaited, ze_event_handle_t*) {
    require_no_events(signal, awaited);
    find<CommandList>(list)->add({block_holding(to, size), block_holding(from, size)}, [=] { memcpy(to, from, size); });
}

inline void append_image_copy(ze_command_list_handle_t list, ze_image_handle_t handle, const void* from,
                              const ze_image_region_t* region, ze_event_handle_t signal, uint32_t awaited,
                              ze_event_handle_t*) {
    require_no_events(signal, awaited);
    const auto image = find<Image>(handle);
    const size_t size = image->values.size() * sizeof(float);
    const auto source = block_holding(from, size);
    REQUIRE(source && !region, INVALID_ARGUMENT, "an image is not filled whole from an allocation");
    find<CommandList>(list)->add({image, source}, [=] { memcpy(image->values.data(), from, size); });
}

inline void append_launch(ze_command_list_handle_t list_handle, ze_kernel_handle_t handle,
                          const ze_group_count_t* counts, ze_event_handle_t signal, uint32_t awaited,
                          ze_event_handle_t*) {
    require_no_events(signal, awaited);
    const auto list = find<CommandList>(list_handle);
    const auto kernel = find<Kernel>(handle);
    REQUIRE(list->computes, INVALID_COMMAND_LIST_TYPE, "a kernel is launched on a queue that only copies");
    REQUIRE(kernel->group[0], INVALID_GROUP_SIZE_DIMENSION, "a kernel is launched before its group size is set");
    const Index grid{counts->groupCountX, counts->groupCountY, counts->groupCountZ};
    const Index group{kernel->group[0], kernel->group[1], kernel->group[2]};
    REQUIRE(grid.x && grid.y && grid.z && grid.y <= GROUP_COUNTS[1] && grid.z <= GROUP_COUNTS[2] &&
                uint64_t{grid.x} * group.x <= UINT32_MAX,
            INVALID_GLOBAL_WIDTH_DIMENSION, "a grid is empty or too large");
    const bool cooperates = kernel->module->reflection->has_barriers;
    REQUIRE(resident_bytes[list->gpu] + BYTES_FOR_A_LAUNCH <= free_bytes, OUT_OF_DEVICE_MEMORY, nullptr);
    Uses uses{kernel};
    for (const Argument& argument : kernel->arguments) uses.push_back(argument.memory);
    list->add(uses, [=, call = Call(*kernel)] {
        stand_in_run(&grid, &group, 1, cooperates, Call::make, (void**)&call);
    });
    has_launched = true;
}
