#include "formats/setting_group.h"

namespace recon {

const SettingGroup kLayoutSettings{
    {}, [](const Settings&, Source&) {}, [](const SettingWriter&, const Source&) {}};

}  // namespace recon
