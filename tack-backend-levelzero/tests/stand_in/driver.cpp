// A Level Zero driver for tests, which the real loader takes from ZE_ENABLE_ALT_DRIVERS. These are its tables.
#include <level_zero/ze_ddi.h>
#include <level_zero/zes_ddi.h>
#include <level_zero/zet_ddi.h>

#include "commands.h"

#define TABLE(Name, name, ...) \
    ze_result_t zeGet##Name##ProcAddrTable(ze_api_version_t version, ze_##name##_dditable_t* table) { \
        __VA_ARGS__; \
        return ZE_RESULT_SUCCESS; \
    }
#define SET(member, ...) table->pfn##member = Entry<__VA_ARGS__>::call
#define SET_ALONE(member, ...) table->pfn##member = Entry<__VA_ARGS__>::call_alone
// The header is older than these two functions, so they are set by their places in the tables.
#define SET_IF_ASKED(minor, place, function) \
    if (version >= ZE_MAKE_VERSION(1, minor) && api_version >= minor) ((void**)table)[place] = (void*)function

static ze_context_handle_t give_default_context(ze_driver_handle_t) { return default_context; }

TABLE(Global, global, SET(Init, initialize))
TABLE(Driver, driver,
      SET(Get, list_drivers);
      SET(GetApiVersion, report_version);
      SET(GetProperties, report_driver);
      SET(GetExtensionProperties, list_extensions);
      SET_IF_ASKED(14, 8, give_default_context))
TABLE(Device, device,
      SET(Get, list_gpus);
      SET(GetProperties, report_gpu);
      SET(GetComputeProperties, report_groups);
      SET(GetModuleProperties, report_abilities);
      SET(GetCommandQueueGroupProperties, list_queue_groups);
      SET(GetMemoryProperties, list_memories);
      SET(GetImageProperties, report_image_limits);
      SET_IF_ASKED(14, 22, Entry<wait_for_gpu>::call))
TABLE(Context, context, SET(Create, create_context); SET(MakeMemoryResident, make_resident))
TABLE(CommandList, command_list,
      SET(CreateImmediate, create_list);
      SET_ALONE(Reset, reset_list);
      SET_ALONE(AppendBarrier, append_barrier);
      SET_ALONE(AppendMemoryCopy, append_copy);
      SET_ALONE(AppendImageCopyFromMemory, append_image_copy);
      SET_ALONE(AppendLaunchKernel, append_launch))
TABLE(EventPool, event_pool, SET(Create, create_event_pool))
TABLE(Event, event, SET_ALONE(Create, create_event); SET(HostSynchronize, wait_for_event); SET(HostReset, reset_event))
TABLE(Mem, mem,
      SET(AllocDevice, allocate_on_gpu);
      SET(AllocHost, allocate_on_host);
      SET(Free, free_block);
      SET(GetAllocProperties, report_allocation);
      SET(GetAddressRange, report_range))
TABLE(Image, image,
      SET(GetProperties, report_filters);
      SET(Create, create_image);
      SET(Destroy, destroy<Image, ze_image_handle_t>))
TABLE(Module, module, SET(Create, create_module); SET(Destroy, destroy<Module, ze_module_handle_t>))
TABLE(ModuleBuildLog, module_build_log,
      SET(GetString, read_log);
      SET(Destroy, destroy<Log, ze_module_build_log_handle_t>))
TABLE(Kernel, kernel,
      SET(Create, create_kernel);
      SET(Destroy, destroy<Kernel, ze_kernel_handle_t>);
      SET_ALONE(SetGroupSize, set_group_size);
      SET_ALONE(SetArgumentValue, set_argument))

// The loader insists on these too.
TABLE(CommandQueue, command_queue)
TABLE(Fence, fence)
TABLE(Sampler, sampler)
TABLE(PhysicalMem, physical_mem)
TABLE(VirtualMem, virtual_mem)
