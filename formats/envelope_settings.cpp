#include "formats/setting_group.h"

namespace recon {

const SettingGroup kEnvelopeSettings{
    {}, [](const Settings&, Source&) {}, [](const SettingWriter&, const Source&) {}};

}  // namespace recon
