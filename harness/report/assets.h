/* The files of report/assets, which the build turns into strings. */
#ifndef MEMCURVE_ASSETS_H
#define MEMCURVE_ASSETS_H

extern const char ASSET_chart_css[], ASSET_page_css[], ASSET_page_js[];

#endif
