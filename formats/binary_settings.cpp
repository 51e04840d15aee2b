#include "formats/setting_group.h"

namespace recon {

const SettingGroup kBinarySettings{
    {}, [](const Settings&, Source&) {}, [](const SettingWriter&, const Source&) {}};

}  // namespace recon
