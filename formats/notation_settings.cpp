#include "formats/setting_group.h"

namespace recon {

const SettingGroup kNotationSettings{
    {}, [](const Settings&, Source&) {}, [](const SettingWriter&, const Source&) {}};

}  // namespace recon
